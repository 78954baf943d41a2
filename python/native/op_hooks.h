// The functions by which the op library reaches Python. ops/host.h describes them.

#ifndef TFPLASMA_PYTHON_NATIVE_OP_HOOKS_H_
#define TFPLASMA_PYTHON_NATIVE_OP_HOOKS_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds the hooks' addresses to the module.
void BindOpHooks(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_OP_HOOKS_H_
