#ifndef TFPLASMA_PYTHON_NATIVE_VIEW_H_
#define TFPLASMA_PYTHON_NATIVE_VIEW_H_

#include <atomic>
#include <variant>

#include "cc/client/buffer.h"
#include "python/native/python_calls.h"

namespace tfplasma::python {

// An object's data, exported through the buffer protocol. It holds the object while it lives.
struct ObjectView {
  explicit ObjectView(Buffer buffer) : hold(std::move(buffer)) {}
  explicit ObjectView(Draft draft) : hold(std::move(draft)), writable(true) {
    std::get<Draft>(hold).MakeReclaimable();
  }
  ObjectView(ObjectView&& other) noexcept
      : hold(std::move(other.hold)), writable(other.writable.load()) {}

  const Buffer& buffer() const;
  std::string_view data();

  std::variant<Buffer, Draft> hold;
  std::atomic<bool> writable{false};
};

void BindObjectView(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_VIEW_H_
