#include "python/native/arrays.h"

#include <algorithm>
#include <array>

#include "cc/client/dtype.h"

namespace tfplasma::python {
namespace {

// These parts of NumPy's C interface are the same in versions 1 and 2. Declaring them here lets one
// build serve both, with no NumPy at hand when it is compiled.
struct ArrayFields {
  PyObject header;
  char* data;
  int rank;
  Py_ssize_t *shape, *strides;
  PyObject *base, *dtype;
  int flags;
};
constexpr int kContiguousFlag = 0x1, kOwnsDataFlag = 0x4, kWritableFlag = 0x400;
constexpr int kArrayTypeIndex = 2, kNewCopyIndex = 85, kNewFromDescrIndex = 94,
              kSetBaseObjectIndex = 282;
using NewFromDescr = PyObject* (*)(PyObject* type, PyObject* dtype, int rank,
                                   const Py_ssize_t* shape, const Py_ssize_t* strides, void* data,
                                   int flags, PyObject* parent);
using NewCopy = PyObject* (*)(PyObject* array, int order);
constexpr int kKeepOrder = 2;
using SetBaseObject = int (*)(PyObject* array, PyObject* base);
static_assert(std::is_same_v<Py_ssize_t, Shape::value_type>);

PyObject* ArrayType() { return static_cast<PyObject*>(NumPyFunctions()[kArrayTypeIndex]); }

nb::handle NumPyDType(DType dtype) {
  static std::array<PyObject*, 256> dtypes{};
  const auto code = static_cast<uint8_t>(dtype);
  if (dtypes[code] == nullptr) {
    const nb::object convert = nb::module_::import_("tfplasma._tensors").attr("numpy_dtype");
    dtypes[code] = convert(code).release().ptr();
  }
  return dtypes[code];
}

nb::handle ObjectDType() {
  static PyObject* dtype = nullptr;
  if (dtype == nullptr) dtype = nb::module_::import_("numpy").attr("dtype")("O").release().ptr();
  return dtype;
}

ArrayFields& FieldsOf(nb::handle array) { return *reinterpret_cast<ArrayFields*>(array.ptr()); }

}  // namespace

// The GIL guards the caches in this file. A static's own lock could deadlock with it during an
// import.
void** NumPyFunctions() {
  static void** functions = nullptr;
  if (functions == nullptr) {
    const nb::object capsule = nb::module_::import_("tfplasma._tensors").attr("numpy_c_api")();
    functions = static_cast<void**>(nb::cast<nb::capsule>(capsule).data());
  }
  return functions;
}

nb::object NewArray(DType dtype, const Shape& shape, const char* data, nb::object owner,
                    bool writable) {
  void** const numpy = NumPyFunctions();
  // Both of NumPy's functions take over the reference that they are given.
  nb::object array = nb::steal(reinterpret_cast<NewFromDescr>(numpy[kNewFromDescrIndex])(
      ArrayType(), NumPyDType(dtype).inc_ref().ptr(), shape.size(), shape.data(), nullptr,
      const_cast<char*>(data), 0, nullptr));
  if (!array.is_valid() ||
      (data != nullptr && reinterpret_cast<SetBaseObject>(numpy[kSetBaseObjectIndex])(
                              array.ptr(), owner.release().ptr()) != 0)) {
    throw nb::python_error();
  }
  int& flags = FieldsOf(array).flags;
  flags = writable ? flags | kWritableFlag : flags & ~kWritableFlag;
  return array;
}

char* DataOf(nb::handle array) { return FieldsOf(array).data; }

void LoadNumPy() {
  NumPyFunctions();
  ObjectDType();
}

bool IsPlainArray(nb::handle value) { return value.type().ptr() == ArrayType(); }

Py_ssize_t ByteSizeOf(nb::handle array) { return nb::cast<Py_ssize_t>(array.attr("nbytes")); }

bool AreAlike(nb::handle first, nb::handle second) {
  const ArrayFields &a = FieldsOf(first), &b = FieldsOf(second);
  return (a.flags & b.flags & kContiguousFlag) != 0 && a.dtype == b.dtype &&
         std::equal(a.shape, a.shape + a.rank, b.shape, b.shape + b.rank);
}

bool HasItsOwnMemory(nb::handle array) {
  const ArrayFields& fields = FieldsOf(array);
  if (fields.base == nullptr) return (fields.flags & kOwnsDataFlag) != 0;
  return PyBytes_CheckExact(fields.base) ||
         (IsPlainArray(fields.base) && Py_REFCNT(fields.base) == 1 && HasItsOwnMemory(fields.base));
}

nb::object CopyOfArray(nb::handle array) {
  const nb::object kept = nb::borrow(array);  // NumPy releases the GIL as it copies.
  nb::object copy =
      nb::steal(reinterpret_cast<NewCopy>(NumPyFunctions()[kNewCopyIndex])(kept.ptr(), kKeepOrder));
  if (!copy.is_valid()) throw nb::python_error();
  return copy;
}

std::pair<PyObject**, size_t> ObjectsIn(nb::handle array) {
  const ArrayFields& fields = FieldsOf(array);
  size_t count = fields.dtype == ObjectDType().ptr() && (fields.flags & kContiguousFlag) != 0;
  for (int axis = 0; axis < fields.rank; ++axis) count *= fields.shape[axis];
  return {reinterpret_cast<PyObject**>(fields.data), count};
}

PyObject* ObjectAt(nb::handle array, Py_ssize_t index) {
  const ArrayFields& fields = FieldsOf(array);
  if (fields.dtype != ObjectDType().ptr() || fields.rank != 1) {
    throw nb::type_error("it is not a vector of objects");
  }
  if (index < 0 || index >= fields.shape[0]) throw nb::index_error("the index is out of range");
  PyObject* const entry = *reinterpret_cast<PyObject**>(fields.data + index * fields.strides[0]);
  return entry != nullptr ? entry : Py_None;
}

std::optional<TensorView> ViewIfPlain(nb::handle value, DType dtype) {
  if (dtype == DType::kString || !IsPlainArray(value)) return std::nullopt;
  const ArrayFields& array = FieldsOf(value);
  const nb::handle wanted = NumPyDType(dtype);
  const bool has_dtype = array.dtype == wanted.ptr() || wanted.equal(nb::handle(array.dtype));
  if (!has_dtype || (array.flags & kContiguousFlag) == 0) return std::nullopt;
  size_t size = FindDType(dtype)->item_size;
  for (int axis = 0; axis < array.rank; ++axis) size *= array.shape[axis];
  return TensorView{dtype, {array.shape, array.shape + array.rank}, {array.data, size}};
}

}  // namespace tfplasma::python
