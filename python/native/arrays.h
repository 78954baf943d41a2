// Makes and reads NumPy arrays without calling into Python, which would cost more than a hand-off.

#ifndef TFPLASMA_PYTHON_NATIVE_ARRAYS_H_
#define TFPLASMA_PYTHON_NATIVE_ARRAYS_H_

#include <optional>

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Returns a C-contiguous array of numbers at `data`, which `owner` keeps alive. If `data` is null,
// the array has new memory of its own. Raises TypeError if NumPy lacks the dtype.
nb::object NewArray(DType dtype, const Shape& shape, const char* data, nb::object owner,
                    bool writable);

// Returns the address of an array's first item.
char* DataOf(nb::handle array);

// Returns a view of the value if that is a plain, C-contiguous array of this numeric dtype.
std::optional<TensorView> ViewIfPlain(nb::handle value, DType dtype);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_ARRAYS_H_
