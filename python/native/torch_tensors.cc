#include "python/native/torch_tensors.h"

namespace tfplasma::python {
namespace {

// These are laid out as in version 1 of DLPack.
struct DlTensor {
  const char* data;
  int32_t device_type, device_id, rank;
  uint8_t code, bits;
  uint16_t lanes;
  const int64_t *shape, *strides;
  uint64_t byte_offset;
};
struct DlExchange {
  uint32_t major, minor;
  void* unused[4];
  int (*describe)(PyObject* tensor, DlTensor* out);
};
constexpr int kDlCpu = 1, kDlComplex = 5;

// The GIL guards these. They are set when the first tensor is seen.
PyObject *tensor_class = nullptr, *is_negated = nullptr;
const DlExchange* dl_exchange = nullptr;

bool IsPlainTensor(nb::handle value) {
  if (tensor_class == nullptr) {
    const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (!torch.is_valid() || !value.type().is(nb::getattr(torch, "Tensor", nb::none())))
      return false;
    const nb::object capsule = nb::getattr(value.type(), "__dlpack_c_exchange_api__", nb::none());
    if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") != 0) {
      dl_exchange = static_cast<DlExchange*>(nb::cast<nb::capsule>(capsule).data());
    }
    is_negated = nb::object(value.type().attr("is_neg")).release().ptr();
    tensor_class = value.type().inc_ref().ptr();
  }
  return value.type().ptr() == tensor_class && dl_exchange != nullptr && dl_exchange->major == 1 &&
         dl_exchange->describe != nullptr;
}

}  // namespace

std::optional<TorchView> ViewIfTorchTensor(nb::handle value) {
  // PyTorch may only mark a tensor as negated or conjugated, and DLPack does not show the mark.
  if (!IsPlainTensor(value) || nb::handle(is_negated)(value).ptr() != Py_False) return std::nullopt;
  DlTensor tensor;
  if (dl_exchange->describe(value.ptr(), &tensor) != 0) {
    PyErr_Clear();  // It is sparse, nested or quantized.
    return std::nullopt;
  }
  if (tensor.device_type != kDlCpu || tensor.code == kDlComplex || tensor.bits % 8 != 0 ||
      tensor.lanes != 1 || tensor.data == nullptr) {
    return std::nullopt;
  }
  int64_t count = 1;
  bool is_in_order = true;
  for (int axis = tensor.rank; axis-- > 0; count *= tensor.shape[axis]) {
    is_in_order &= tensor.shape[axis] == 1 || tensor.strides[axis] == count;
  }
  if (count > 0 && !is_in_order) return ViewIfTorchTensor(value.attr("contiguous")());
  return TorchView{
      nb::borrow(value),
      static_cast<TensorType>(tensor.code << 8 | tensor.bits),
      {tensor.shape, tensor.shape + tensor.rank},
      {tensor.data + tensor.byte_offset, static_cast<size_t>(count * tensor.bits / 8)}};
}

}  // namespace tfplasma::python
