// The two things that tfplasma._buffer cannot do in Python.

#ifndef TFPLASMA_PYTHON_NATIVE_BUFFER_SUPPORT_H_
#define TFPLASMA_PYTHON_NATIVE_BUFFER_SUPPORT_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

void BindBufferSupport(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_BUFFER_SUPPORT_H_
