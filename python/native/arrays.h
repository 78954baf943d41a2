// Makes and reads NumPy arrays without calling into Python, which would cost more than a hand-off.

#ifndef TFPLASMA_PYTHON_NATIVE_ARRAYS_H_
#define TFPLASMA_PYTHON_NATIVE_ARRAYS_H_

#include <optional>

#include "python/native/python_calls.h"

namespace tfplasma::python {

// Returns the table of NumPy's C functions.
void** NumPyFunctions();

// Returns a C-contiguous array of numbers at `data`, which `owner` keeps alive. If `data` is null,
// the array has new memory of its own. Raises TypeError if NumPy lacks the dtype.
nb::object NewArray(DType dtype, const Shape& shape, const char* data, nb::object owner,
                    bool writable);

// Returns the address of an array's first item.
char* DataOf(nb::handle array);

// Returns a view of the value if that is a plain, C-contiguous array of this numeric dtype.
std::optional<TensorView> ViewIfPlain(nb::handle value, DType dtype);

// Imports what IsPlainArray and ObjectsIn need, so that they run no Python code afterwards.
void LoadNumPy();

// Returns whether the value is an array, and not of a subclass. The functions below need one.
bool IsPlainArray(nb::handle value);

Py_ssize_t ByteSizeOf(nb::handle array);

// Returns whether both arrays are C-contiguous, and have one shape and the very same dtype object.
bool AreAlike(nb::handle first, nb::handle second);

// Returns whether the array's memory can be written through nothing else.
bool HasItsOwnMemory(nb::handle array);

nb::object CopyOfArray(nb::handle array);

// Returns the entries of a contiguous array of objects, and their number. It is 0 for other arrays.
std::pair<PyObject**, size_t> ObjectsIn(nb::handle array);

// Returns an entry of a vector of objects, with no new reference. Raises for a bad index or array.
PyObject* ObjectAt(nb::handle array, Py_ssize_t index);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_ARRAYS_H_
