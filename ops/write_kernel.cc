// The kernel of TensorToPlasma.

#include <deque>
#include <vector>

#include "cc/client/tensors.h"
#include "ops/store_kernel.h"

namespace tfplasma {
namespace {

class WriteKernel final : public StoreKernel {
 public:
  explicit WriteKernel(tensorflow::OpKernelConstruction* construction) : StoreKernel(construction) {
    OP_REQUIRES_OK(construction, construction->GetAttr("pin", &pin_));
  }

  void ComputeAsync(tensorflow::OpKernelContext* context, DoneCallback done) override {
    RunBlocking(
        context, std::move(done), socket(), {},
        [this, context](Client& client, const Wait& wait) { return Write(context, client, wait); });
  }

 private:
  absl::Status Write(tensorflow::OpKernelContext* context, Client& client, const Wait& wait) const {
    const auto id = ObjectIdInput(context);
    if (!id.ok()) return id.status();
    std::vector<TensorView> tensors;
    std::deque<std::string> encodings;
    for (int i = 0; i < context->num_inputs() - 1; ++i) {
      auto view = ViewOf(context->input(i), encodings);
      if (!view.ok()) return view.status();
      tensors.push_back(std::move(*view));
    }
    return ToAbsl(PutTensors(client, *id, tensors, Grouping::kList, pin_, wait));
  }

  bool pin_ = false;
};

REGISTER_KERNEL_BUILDER(Name("TensorToPlasma").Device(tensorflow::DEVICE_CPU), WriteKernel);

}  // namespace
}  // namespace tfplasma
