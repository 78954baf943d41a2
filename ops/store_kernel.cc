#include "ops/store_kernel.h"

#include "ops/clients.h"
#include "ops/host.h"
#include "ops/sigint.h"
#include "tensorflow/core/platform/unbounded_work_queue.h"

namespace tfplasma {

absl::Status ToAbsl(const Status& status) {
  return {static_cast<absl::StatusCode>(status.code()), status.message()};
}

absl::StatusOr<DType> ToDType(tensorflow::DataType type) {
  const auto dtype = static_cast<DType>(type);
  if (FindDType(dtype) != nullptr) return dtype;
  return absl::InvalidArgumentError("tensors of type " + tensorflow::DataTypeString(type) +
                                    " cannot be stored");
}

absl::StatusOr<ObjectId> ObjectIdInput(tensorflow::OpKernelContext* context) {
  const tensorflow::Tensor& input = context->input(context->num_inputs() - 1);
  if (input.dims() != 0) {
    return absl::InvalidArgumentError("plasma_object_id must be a scalar, not of shape " +
                                      input.shape().DebugString());
  }
  const tensorflow::tstring& bytes = input.scalar<tensorflow::tstring>()();
  auto id = ObjectId::FromBytes({bytes.data(), bytes.size()});
  if (!id.ok()) return ToAbsl(id.status());
  return *id;
}

StoreKernel::StoreKernel(tensorflow::OpKernelConstruction* construction)
    : AsyncOpKernel(construction) {
  OP_REQUIRES_OK(construction, construction->GetAttr("plasma_store_socket_name", &socket_));
}

void StoreKernel::RunBlocking(tensorflow::OpKernelContext* context, DoneCallback done, Wait wait,
                              std::function<absl::Status(Client&, const Wait&)> work) const {
  static auto& threads =
      *new tensorflow::UnboundedWorkQueue(tensorflow::Env::Default(), "tfplasma");
  wait.interrupted = [manager = context->cancellation_manager(), sigints = SigintCount()] {
    return (manager != nullptr && manager->IsCancelled()) || SigintCount() != sigints;
  };
  threads.Schedule(
      [this, context, done = std::move(done), wait = std::move(wait), work = std::move(work)] {
        tfplasma_sweep_holds();
        Result<Client*> client = ClientFor(socket_);
        const absl::Status status = client.ok() ? work(**client, wait) : ToAbsl(client.status());
        if (!status.ok()) context->SetStatus(status);
        done();
      });
}

}  // namespace tfplasma
