#include "python/native/view.h"

#include "cc/client/layout.h"
#include "cc/client/tensors.h"

namespace tfplasma::python {
namespace {

int Export(PyObject* self, Py_buffer* out, int flags) {
  if (!nb::inst_ready(self)) {
    PyErr_SetString(PyExc_BufferError, "the view is not initialized");
    return -1;
  }
  ObjectView& view = *nb::inst_ptr<ObjectView>(self);
  const std::string_view data = view.data();
  return PyBuffer_FillInfo(out, self, const_cast<char*>(data.data()), data.size(), !view.writable,
                           flags);
}

// Returns whether the object is a list, and for each tensor its dtype, its shape, its offset or its
// strings, and NumPy's letter for its order.
nb::tuple DescribeTensors(ObjectView& view) {
  const internal::Contents contents = Check(internal::ParseContents(view.buffer()));
  nb::list tensors;
  for (const internal::Slot& slot : contents.slots) {
    nb::object place = nb::int_(slot.offset);
    if (slot.dtype == DType::kString) {
      const TensorView tensor{slot.dtype, slot.shape, view.data().substr(slot.offset, slot.size)};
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
  return writable ? std::string_view(std::get<Draft>(hold).mutable_data(), data.size()) : data;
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
               Status status = draft.Seal(pin, wait);
               if (status.ok()) view.writable = false;  // Even if Ctrl-C comes at the same time.
               return status;
             });
           })
      .def("abort", [](ObjectView& view) {
        Draft& draft = view.draft();
        Call([&](const Wait& wait) { return draft.Abort(wait); });
      });
}

}  // namespace tfplasma::python
