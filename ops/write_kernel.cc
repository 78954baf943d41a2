// The kernel of TensorToPlasma.

#include <deque>
#include <vector>

#include "cc/client/tensors.h"
#include "ops/accelerator.h"
#include "ops/store_kernel.h"

namespace tfplasma {
namespace {

class WriteKernel final : public StoreKernel {
 public:
  explicit WriteKernel(tensorflow::OpKernelConstruction* construction,
                       Accelerator* accelerator = nullptr)
      : StoreKernel(construction), accelerator_(accelerator) {
    OP_REQUIRES_OK(construction, construction->GetAttr("pin", &pin_));
  }

  void ComputeAsync(tensorflow::OpKernelContext* context, DoneCallback done) override {
    RunBlocking(context, std::move(done), socket(), {},
                [this, context](Client& client, const Wait& wait) {
                  const absl::Status status = Write(context, client, wait);
                  if (status.ok()) NoteWrite(context, role_);
                  return status;
                });
  }

 private:
  absl::Status Write(tensorflow::OpKernelContext* context, Client& client, const Wait& wait) const {
    const auto id = ObjectIdInput(context);
    if (!id.ok()) return id.status();
    std::deque<std::string> encodings;
    auto tensors = ViewInputs(context, 0, context->num_inputs() - 1, encodings);
    if (!tensors.ok()) return tensors.status();
    if (accelerator_ != nullptr) {
      return accelerator_->Put(context, client, *id, std::move(*tensors), pin_, wait);
    }
    return ToAbsl(PutTensors(client, *id, *tensors, Grouping::kList, pin_, wait));
  }

  Accelerator* const accelerator_;
  bool pin_ = false;
};

const bool write_kernel_registered = RegisterWithTransfers<WriteKernel>(
    "TensorToPlasma", {{"plasma_object_id"}, "input_tensor", "dtypes"});

}  // namespace
}  // namespace tfplasma
