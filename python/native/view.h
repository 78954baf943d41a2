#ifndef TFPLASMA_PYTHON_NATIVE_VIEW_H_
#define TFPLASMA_PYTHON_NATIVE_VIEW_H_

#include <atomic>
#include <memory>
#include <variant>

#include "cc/client/buffer.h"
#include "cc/client/draft_guard.h"
#include "python/native/python_calls.h"

namespace tfplasma::python {

// Exposes an object's data through Python's buffer protocol, and holds the object while it lives.
// The view of a draft is writable until the draft is sealed.
struct ObjectView {
  explicit ObjectView(std::shared_ptr<const Buffer> buffer) : hold(std::move(buffer)) {}
  explicit ObjectView(Buffer buffer) : hold(std::make_shared<const Buffer>(std::move(buffer))) {}
  explicit ObjectView(Draft draft) : hold(std::move(draft)), writable(true) {
    std::get<Draft>(hold).MakeReclaimable();
  }
  ObjectView(ObjectView&& other) noexcept
      : hold(std::move(other.hold)),
        guard(std::move(other.guard)),
        guarded_data(std::move(other.guarded_data)),
        writable(other.writable.load()) {}

  const Buffer& buffer() const;
  // Returns the draft, or raises ValueError if this is the view of a sealed object.
  Draft& draft();
  // Returns the data as the user's code may see it. The caller must hold the GIL.
  std::string_view data();
  // Returns this view of a draft, made fit for a user, who may keep pointers into it after the
  // seal. See DraftGuard for `may_copy`.
  ObjectView Guarded(bool may_copy) &&;

  std::variant<std::shared_ptr<const Buffer>, Draft> hold;
  std::unique_ptr<internal::DraftGuard> guard;
  std::shared_ptr<char> guarded_data;  // See GuardForReading.
  std::atomic<bool> writable{false};
};

// Adds the class `ObjectView` to `module`.
void BindObjectView(nb::module_& module);

}  // namespace tfplasma::python

#endif  // TFPLASMA_PYTHON_NATIVE_VIEW_H_
