#include "python/native/buffer_support.h"

#include <utility>

namespace tfplasma::python {
namespace {

int ExportMemory(PyObject* self, Py_buffer* out, int flags) {
  const nb::object memory = nb::steal(PyObject_GetAttrString(self, "_memory"));
  return memory.is_valid() ? PyObject_GetBuffer(memory.ptr(), out, flags) : -1;
}

// A base class that exports its instance's attribute `_memory`, as `__buffer__` can only from
// Python 3.12. It has no fields, so it combines with any other base.
nb::object MakeExporter() {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(ExportMemory)}, {}};
  static PyType_Spec spec = {"tfplasma._native.Exporter", 0, 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return nb::steal(PyType_FromSpec(&spec));
}

// Exchanges the C fields that an instance of an extension class and one of a subclass share.
// Those of pyarrow.Buffer, a shared_ptr and some integers, do not depend on their address.
void SwapFields(nb::handle derived, nb::handle base) {
  PyTypeObject* const type = Py_TYPE(base.ptr());
  if (!PyObject_TypeCheck(derived.ptr(), type)) throw nb::type_error("the types are unrelated");
  auto* const first = reinterpret_cast<void**>(derived.ptr());
  auto* const second = reinterpret_cast<void**>(base.ptr());
  constexpr Py_ssize_t kWord = sizeof(void*);
  // The stable ABI hides a type's fields.
  const auto size = nb::cast<Py_ssize_t>(base.type().attr("__basicsize__"));
  const auto weak_list = nb::cast<Py_ssize_t>(base.type().attr("__weakrefoffset__"));
  for (Py_ssize_t word = sizeof(PyObject) / kWord; word < size / kWord; ++word) {
    if (word * kWord != weak_list) std::swap(first[word], second[word]);
  }
}

}  // namespace

void BindBufferSupport(nb::module_& module) {
  module.attr("Exporter") = MakeExporter();
  module.def("swap_fields", SwapFields);
}

}  // namespace tfplasma::python
