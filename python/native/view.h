#ifndef TFPLASMA_PYTHON_NATIVE_VIEW_H_
#define TFPLASMA_PYTHON_NATIVE_VIEW_H_

#include <atomic>
#include <memory>
#include <variant>

#include "cc/client/buffer.h"
#include "python/native/python_calls.h"

namespace tfplasma::python {

// An object's data, exported through the buffer protocol. It holds the object while it lives.
struct ObjectView {
  explicit ObjectView(std::shared_ptr<const Buffer> buffer) : hold(std::move(buffer)) {}
  explicit ObjectView(Buffer buffer) : hold(std::make_shared<const Buffer>(std::move(buffer))) {}
  explicit ObjectView(Draft draft) : hold(std::move(draft)), writable(true) {
    std::get<Draft>(hold).MakeReclaimable();
  }
  ObjectView(ObjectView&& other) noexcept
      : hold(std::move(other.hold)), writable(other.writable.load()) {}

  const Buffer& buffer() const;
  Draft& draft();
  std::string_view data();

  std::variant<std::shared_ptr<const Buffer>, Draft> hold;
  std::atomic<bool> writable{false};
};

void BindObjectView(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_VIEW_H_
