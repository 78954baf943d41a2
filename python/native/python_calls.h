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

// Raises the exception that tfplasma._errors chooses, unless `status` is ok.
void Check(const Status& status);

template <typename T>
T Check(Result<T> result) {
  Check(result.status());
  return std::move(*result);
}

// Runs before each call to the store, without the GIL.
void SetRequestHook(void (*hook)());

// Lets other threads run while it lives, and gives a wait that Ctrl-C ends.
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

// Returns the value of call(wait), which runs without the GIL, or raises its error.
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

// The memory of a C-contiguous Python object, kept from being resized or freed.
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

// Views tensors that are each given as a dtype, a shape and bytes.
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
