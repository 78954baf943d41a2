#ifndef TFPLASMA_PYTHON_NATIVE_FORK_H_
#define TFPLASMA_PYTHON_NATIVE_FORK_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds `fork_when_idle` to `module`. It is os.fork, but first waits for the given threads to return
// from any C code that computes.
//
// OpenBLAS stops its threads before a fork. If another thread is in a matrix product at that time,
// the process hangs. Such a thread sleeps as soon as it needs the GIL again, so the wait holds the
// GIL, which Python code cannot do.
void BindFork(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_FORK_H_
