// What every binding needs to call the client: the GIL, Ctrl-C, errors, and borrowed bytes.

#ifndef TFPLASMA_PYTHON_NATIVE_PYTHON_CALLS_H_
#define TFPLASMA_PYTHON_NATIVE_PYTHON_CALLS_H_

#include <nanobind/nanobind.h>

#include <deque>
#include <string_view>
#include <vector>

#include "cc/client/object_id.h"
#include "cc/client/status.h"
#include "cc/client/tensors.h"
#include "cc/client/wait.h"

namespace tfplasma::python {

namespace nb = nanobind;

// Unless `status` is ok, raises the Python exception that tfplasma._errors chooses for it.
void Check(const Status& status);

// Returns the value of `result`, or raises its error.
template <typename T>
T Check(Result<T> result) {
  Check(result.status());
  return std::move(*result);
}

// Sets a function that runs before each call to the store, without the GIL.
void SetRequestHook(void (*hook)());

// Issues a StreamWarning. Returns false, with the Python error set, if a warning filter turned it
// into an exception. The caller must hold the GIL.
bool Warn(std::string_view text);

// Releases the GIL for as long as it lives, and provides a Wait that Ctrl-C ends. The store's
// notices about that wait become Python warnings.
class ReleasedGil {
 public:
  explicit ReleasedGil(int64_t timeout_ms);
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil();

  const Wait& wait() const { return wait_; }

 private:
  bool SignalHandlerRaised();

  PyThreadState* thread_;
  Wait wait_;
  bool raised_ = false;
};

// Runs call(wait) without the GIL, and returns its value or raises its error. A negative
// `timeout_ms` means no deadline.
template <typename Function>
auto Call(Function call, int64_t timeout_ms = -1) {
  auto result = [&] {
    ReleasedGil released(timeout_ms);
    return call(released.wait());
  }();
  if (PyErr_Occurred()) throw nb::python_error();
  return Check(std::move(result));
}

inline std::string_view View(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

inline nb::bytes ToBytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

inline ObjectId ToId(nb::handle bytes) {
  return Check(ObjectId::FromBytes(View(nb::cast<nb::bytes>(bytes))));
}

// Borrows the memory of a C-contiguous Python object, which cannot be resized or freed meanwhile.
class BorrowedBytes {
 public:
  explicit BorrowedBytes(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
  }
  BorrowedBytes(const BorrowedBytes&) = delete;
  ~BorrowedBytes() { PyBuffer_Release(&view_); }

  std::string_view bytes() const { return {static_cast<char*>(view_.buf), size_t(view_.len)}; }

 private:
  Py_buffer view_;
};

inline Shape ToShape(nb::handle dimensions) {
  Shape shape;
  for (const nb::handle dimension : dimensions) shape.push_back(nb::cast<int64_t>(dimension));
  return shape;
}

template <typename Number>
nb::list ToList(const std::vector<Number>& numbers) {
  nb::list list;
  for (const Number number : numbers) list.append(number);
  return list;
}

// Borrows the memory of a Python list of tensors, each a tuple of dtype, shape and bytes.
struct BorrowedTensors {
  explicit BorrowedTensors(const nb::list& tensors) {
    for (const nb::handle tensor : tensors) {
      views.push_back({static_cast<DType>(nb::cast<int>(tensor[0])), ToShape(tensor[1]),
                       borrowed.emplace_back(tensor[2]).bytes()});
    }
  }

  std::deque<BorrowedBytes> borrowed;
  std::vector<TensorView> views;
};

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_PYTHON_CALLS_H_
