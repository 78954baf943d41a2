#ifndef TFPLASMA_PYTHON_NATIVE_WALK_H_
#define TFPLASMA_PYTHON_NATIVE_WALK_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds the class `Walk` to `module`. It searches what an object refers to, as the garbage collector
// does. So it runs none of the user's code, and writes to none of the objects that it passes, whose
// pages a forked process goes on sharing.
void BindWalk(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_WALK_H_
