#ifndef TFPLASMA_PYTHON_NATIVE_SEQUENCES_H_
#define TFPLASMA_PYTHON_NATIVE_SEQUENCES_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds to `module` the requests that only a Loader's queue has. cc/client/protocol.h explains each.
void BindSequences(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_SEQUENCES_H_
