// The kernel of TensorToPlasma.

#include <deque>
#include <vector>

#include "cc/client/tensors.h"
#include "ops/store_kernel.h"

namespace tfplasma {
namespace {

std::string Encode(const tensorflow::Tensor& tensor) {
  const auto elements = tensor.flat<tensorflow::tstring>();
  std::vector<std::string_view> strings;
  strings.reserve(elements.size());
  for (int64_t i = 0; i < elements.size(); ++i) {
    strings.emplace_back(elements(i).data(), elements(i).size());
  }
  return EncodeStrings(strings);
}

class WriteKernel final : public StoreKernel {
 public:
  explicit WriteKernel(tensorflow::OpKernelConstruction* construction) : StoreKernel(construction) {
    OP_REQUIRES_OK(construction, construction->GetAttr("pin", &pin_));
  }

  void ComputeAsync(tensorflow::OpKernelContext* context, DoneCallback done) override {
    RunBlocking(context, std::move(done), {}, [this, context](Client& client, const Wait& wait) {
      return Write(context, client, wait);
    });
  }

 private:
  absl::Status Write(tensorflow::OpKernelContext* context, Client& client, const Wait& wait) const {
    const auto id = ObjectIdInput(context);
    if (!id.ok()) return id.status();
    std::vector<TensorView> tensors;
    std::deque<std::string> encodings;
    for (int i = 0; i < context->num_inputs() - 1; ++i) {
      const tensorflow::Tensor& input = context->input(i);
      const auto dtype = ToDType(input.dtype());
      if (!dtype.ok()) return dtype.status();
      const auto shape = input.shape().dim_sizes();
      const std::string_view bytes =
          *dtype == DType::kString ? encodings.emplace_back(Encode(input)) : input.tensor_data();
      tensors.push_back({*dtype, {shape.begin(), shape.end()}, bytes});
    }
    return ToAbsl(PutTensors(client, *id, tensors, Grouping::kList, pin_, wait));
  }

  bool pin_ = false;
};

REGISTER_KERNEL_BUILDER(Name("TensorToPlasma").Device(tensorflow::DEVICE_CPU), WriteKernel);

}  // namespace
}  // namespace tfplasma
