#ifndef TFPLASMA_PYTHON_NATIVE_ITEMS_H_
#define TFPLASMA_PYTHON_NATIVE_ITEMS_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Adds to `module` the loops in which a Loader takes items from its source. They are in C++ because
// they count references: what no one else refers to cannot change later, and need not be copied.
void BindItems(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_ITEMS_H_
