#include "python/native/view.h"

#include "cc/client/layout.h"
#include "cc/client/read_guard.h"
#include "cc/client/tensors.h"

namespace tfplasma::python {
namespace {

int Export(PyObject* self, Py_buffer* out, int flags) {
  if (!nb::inst_ready(self)) {
    PyErr_SetString(PyExc_BufferError, "the view is not initialized");
    return -1;
  }
  ObjectView& view = *nb::inst_ptr<ObjectView>(self);
  std::string_view data;
  try {
    data = view.data();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
    return -1;
  }
  return PyBuffer_FillInfo(out, self, const_cast<char*>(data.data()), data.size(), !view.writable,
                           flags);
}

// Returns whether the object is a list of tensors, and a tuple for each tensor. The tuple has the
// dtype, the shape, the offset (or for strings, a list of them), and NumPy's order, "C" or "F".
nb::tuple DescribeTensors(ObjectView& view) {
  const internal::Contents contents = Check(internal::ParseContents(view.buffer()));
  nb::list tensors;
  for (const internal::Slot& slot : contents.slots) {
    nb::object place = nb::int_(slot.offset);
    if (slot.dtype == DType::kString) {
      const TensorView tensor{slot.dtype, slot.shape,
                              view.buffer().data().substr(slot.offset, slot.size)};
      nb::list strings;
      for (const std::string_view text : Check(DecodeStrings(tensor))) {
        strings.append(ToBytes(text));
      }
      place = strings;
    }
    tensors.append(nb::make_tuple(static_cast<int>(slot.dtype), ToList(slot.shape), place,
                                  slot.column_major ? "F" : "C"));
  }
  return nb::make_tuple(contents.grouping == Grouping::kList, tensors);
}

}  // namespace

const Buffer& ObjectView::buffer() const {
  const Draft* draft = std::get_if<Draft>(&hold);
  return draft != nullptr ? draft->buffer() : *std::get<0>(hold);
}

Draft& ObjectView::draft() {
  if (Draft* draft = std::get_if<Draft>(&hold)) return *draft;
  throw nb::value_error("the object is already sealed");
}

std::string_view ObjectView::data() {
  const std::string_view data = buffer().data();
  if (guard != nullptr) return {guard->data(), data.size()};
  if (Draft* const draft = std::get_if<Draft>(&hold); draft != nullptr && writable) {
    return {draft->mutable_data(), data.size()};
  }
  if (guarded_data == nullptr) guarded_data = internal::GuardForReading(buffer());
  return {guarded_data.get(), data.size()};
}

ObjectView ObjectView::Guarded(bool may_copy) && {
  {
    const ReleasedGil released(-1);
    guard = std::make_unique<internal::DraftGuard>(draft(), may_copy);
  }
  return std::move(*this);
}

void BindObjectView(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(Export)}, {}};
  nb::class_<ObjectView>(module, "ObjectView", nb::type_slots(slots), nb::is_weak_referenceable())
      .def("metadata", [](ObjectView& view) { return ToBytes(view.buffer().metadata()); })
      .def("tensors", DescribeTensors)
      .def("seal",
           [](ObjectView& view, bool pin) {
             Draft& draft = view.draft();
             Call([&](const Wait& wait) {
               if (view.guard != nullptr) view.guard->Revoke();
               Status status = draft.Seal(pin, wait);
               // Record the seal here, because Call may still raise for a Ctrl-C.
               if (status.ok()) view.writable = false;
               // A seal that got no answer may yet take effect, so only a refusal gives access
               // back.
               const bool refused = status.code() == Code::kFailedPrecondition;
               if (refused && view.writable && view.guard != nullptr) view.guard->Restore();
               return status;
             });
           })
      .def("abort", [](ObjectView& view) {
        Draft& draft = view.draft();
        Call([&](const Wait& wait) { return draft.Abort(wait); });
      });
}

}  // namespace tfplasma::python
