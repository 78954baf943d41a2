#ifndef TFPLASMA_PYTHON_NATIVE_ITEM_CURSOR_H_
#define TFPLASMA_PYTHON_NATIVE_ITEM_CURSOR_H_

#include "python/native/python_calls.h"

namespace tfplasma::python {

// One int64 that says which item is being made, so that an error can name it.
struct ItemCursor {
  explicit ItemCursor(nb::handle buffer) : borrowed(buffer) {
    if (borrowed.bytes().size() != sizeof(int64_t)) throw nb::value_error("a cursor is one int64");
  }
  volatile int64_t& item() const {
    return *reinterpret_cast<int64_t*>(const_cast<char*>(borrowed.bytes().data()));
  }

  const BorrowedBytes borrowed;
};

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_ITEM_CURSOR_H_
