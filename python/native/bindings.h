// Each of these adds one source file's part to the extension module.

#ifndef TFPLASMA_PYTHON_NATIVE_BINDINGS_H_
#define TFPLASMA_PYTHON_NATIVE_BINDINGS_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds the class `Exporter` and the function `swap_fields`. tfplasma._buffer needs them, and they
// cannot be written in Python.
void BindBufferSupport(nb::module_& module);

// Adds `fork_when_idle` to `module`. It is os.fork, but first waits for the given threads to return
// from any C code that computes.
//
// OpenBLAS stops its threads before a fork. If another thread is in a matrix product at that time,
// the process hangs. Such a thread sleeps as soon as it needs the GIL again, so the wait holds the
// GIL, which Python code cannot do.
void BindFork(nb::module_& module);

// Adds the class `GpuFeed`, which uploads from a store into a framework's tensors, and what else
// Python needs of cc/cuda.
void BindGpuFeed(nb::module_& module);

// Adds the loops in which a Loader takes items from its source. They are in C++ because they count
// references: what no one else refers to cannot change later, and need not be copied.
void BindItems(nb::module_& module);

// Adds the functions `nursery_*`, with which a worker has NumPy make a batch's large arrays in the
// store, so that they need no copy.
void BindNursery(nb::module_& module);

// Adds the addresses of the functions by which the op library reaches Python. ops/host.h describes
// them.
void BindOpHooks(nb::module_& module);

// Adds the functions `queue_*`, whose first arguments are a client and an encoded spec.
void BindQueues(nb::module_& module);

// Adds the class `RowStacker`, which copies each of a source's small items into its row of a batch.
void BindRowStacker(nb::module_& module);

// Adds `seed_twister` and `permute`, which give NumPy's results in a fraction of its time.
void BindTwister(nb::module_& module);

// Adds the class `Walk`. It searches what an object refers to, as the garbage collector does. So it
// runs none of the user's code, and writes to none of the objects that it passes, whose pages a
// forked process goes on sharing.
void BindWalk(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_BINDINGS_H_
