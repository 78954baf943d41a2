#ifndef TFPLASMA_PYTHON_NATIVE_QUEUES_H_
#define TFPLASMA_PYTHON_NATIVE_QUEUES_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds the functions `queue_*`, whose first arguments are a client and an encoded spec.
void BindQueues(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_QUEUES_H_
