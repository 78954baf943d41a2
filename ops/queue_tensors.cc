#include "ops/queue_tensors.h"

#include "ops/shared_object.h"
#include "tensorflow/core/framework/allocation_description.pb.h"

namespace tfplasma {
namespace {

using tensorflow::Tensor;

constexpr uint32_t kHandleVersion = 1;

class HandleBuffer final : public tensorflow::TensorBuffer {
 public:
  HandleBuffer(const std::string& text, std::function<void()> on_release)
      : TensorBuffer(&text_), text_(text), on_release_(std::move(on_release)) {}
  ~HandleBuffer() override { on_release_(); }

  size_t size() const override { return sizeof(text_); }
  TensorBuffer* root_buffer() override { return this; }
  bool OwnsMemory() const override { return false; }
  bool GetAllocatedBytes(size_t*) const override { return false; }
  void FillAllocationDescription(tensorflow::AllocationDescription*) const override {}

 private:
  alignas(EIGEN_MAX_ALIGN_BYTES) tensorflow::tstring text_;
  const std::function<void()> on_release_;
};

absl::StatusOr<Tensor> ToTensor(const internal::Value& value, tensorflow::Allocator* allocator) {
  const auto dtype = static_cast<tensorflow::DataType>(value.dtype);
  tensorflow::TensorShape shape;
  TF_RETURN_IF_ERROR(tensorflow::TensorShape::BuildTensorShape(value.shape, &shape));
  if (value.lender != nullptr)
    return SharedObject(value.lender).View(dtype, shape, value.pieces[0]);
  Tensor tensor(allocator, dtype, shape);
  if (!tensor.IsInitialized()) {
    return absl::ResourceExhaustedError("out of memory for a tensor of shape " +
                                        shape.DebugString());
  }
  if (dtype == tensorflow::DT_STRING) {
    tensorflow::tstring* next = tensor.flat<tensorflow::tstring>().data();
    for (const std::string_view text : value.pieces) next++->assign(text.data(), text.size());
  } else if (shape.num_elements() > 0) {
    value.CopyTo(static_cast<char*>(tensor.data()));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<QueueHandle> QueueHandle::Parse(const Tensor& handle) {
  if (handle.dims() == 0) {
    const tensorflow::tstring& text = handle.scalar<tensorflow::tstring>()();
    internal::Reader reader({text.data(), text.size()});
    const bool known = reader.Take<uint32_t>() == kHandleVersion;
    QueueHandle parsed{std::string(reader.TakeText()), std::string(reader.TakeText())};
    if (reader.more()) parsed.origin = reader.Take<uint64_t>();
    if (known && reader.ok()) return parsed;
  }
  return absl::InvalidArgumentError("this is not the handle of a staging area or barrier");
}

Tensor QueueHandle::ToTensor(std::function<void()> on_release) const {
  std::string text;
  internal::Append(text, kHandleVersion);
  internal::AppendText(text, socket);
  internal::AppendText(text, spec);
  internal::Append(text, origin);
  return {tensorflow::DT_STRING,
          {},
          tensorflow::core::RefCountPtr<tensorflow::TensorBuffer>(
              new HandleBuffer(text, std::move(on_release)))};
}

absl::StatusOr<std::vector<Tensor>> ToTensors(const internal::Taken& taken, bool with_keys,
                                              absl::Span<const tensorflow::DataType> types,
                                              tensorflow::Allocator* allocator) {
  std::vector<Tensor> tensors;
  const auto add = [&](const internal::Value& value) {
    auto tensor = ToTensor(value, allocator);
    if (tensor.ok()) tensors.push_back(std::move(*tensor));
    return tensor.status();
  };
  if (with_keys) {
    const Shape rows = {static_cast<int64_t>(taken.keys.size())};
    const std::string_view indices(reinterpret_cast<const char*>(taken.indices.data()),
                                   rows[0] * sizeof(int64_t));
    TF_RETURN_IF_ERROR(add({"", DType::kInt64, rows, {indices}, nullptr}));
    TF_RETURN_IF_ERROR(
        add({"", DType::kString, rows, {taken.keys.begin(), taken.keys.end()}, nullptr}));
  }
  for (const internal::Value& value : taken.values) TF_RETURN_IF_ERROR(add(value));
  // The store has checked the handle's types. Only a graph built by hand can ask for others.
  if (!std::equal(tensors.begin(), tensors.end(), types.begin(), types.end(),
                  [](const Tensor& tensor, auto type) { return tensor.dtype() == type; })) {
    return absl::InvalidArgumentError("Signature mismatch: the op's types are not its handle's");
  }
  return tensors;
}

}  // namespace tfplasma
