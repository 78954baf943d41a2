#include <utility>

#include "python/native/bindings.h"

namespace tfplasma::python {
namespace {

int ExportMemory(PyObject* self, Py_buffer* out, int flags) {
  const nb::object memory = nb::steal(PyObject_GetAttrString(self, "_memory"));
  return memory.is_valid() ? PyObject_GetBuffer(memory.ptr(), out, flags) : -1;
}

// Makes a base class whose instances expose their attribute `_memory` through the buffer protocol.
// Python code can do that itself, with `__buffer__`, only from version 3.12. The class has no
// fields, so it combines with any other base.
nb::object MakeExporter() {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(ExportMemory)}, {}};
  static PyType_Spec spec = {"tfplasma._native.Exporter", 0, 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return nb::steal(PyType_FromSpec(&spec));
}

// Swaps the C fields of `base`, an instance of an extension class, with those of `derived`, an
// instance of its subclass. That is safe for pyarrow.Buffer, whose fields are a shared_ptr and some
// integers, none of which depends on its own address.
void SwapFields(nb::handle derived, nb::handle base) {
  PyTypeObject* const type = Py_TYPE(base.ptr());
  if (!PyObject_TypeCheck(derived.ptr(), type)) throw nb::type_error("the types are unrelated");
  auto* const first = reinterpret_cast<void**>(derived.ptr());
  auto* const second = reinterpret_cast<void**>(base.ptr());
  constexpr Py_ssize_t kWord = sizeof(void*);
  // The stable ABI hides the fields of a type object, so ask Python for them.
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
