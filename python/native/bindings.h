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

// Adds the addresses of the functions by which the op library reaches Python. ops/host.h describes
// them.
void BindOpHooks(nb::module_& module);

// Adds the functions `queue_*`, whose first arguments are a client and an encoded spec.
void BindQueues(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_BINDINGS_H_
