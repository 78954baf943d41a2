// Supports tfplasma._buffer with what cannot be written in Python.

#ifndef TFPLASMA_PYTHON_NATIVE_BUFFER_SUPPORT_H_
#define TFPLASMA_PYTHON_NATIVE_BUFFER_SUPPORT_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds the class `Exporter` and the function `swap_fields` to `module`.
void BindBufferSupport(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_BUFFER_SUPPORT_H_
