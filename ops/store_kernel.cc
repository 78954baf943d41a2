#include "ops/store_kernel.h"

#include "ops/clients.h"
#include "ops/host.h"
#include "ops/sigint.h"
#include "ops/timeouts.h"
#include "ops/warnings.h"
#include "tensorflow/core/platform/unbounded_work_queue.h"

namespace tfplasma {
namespace {

// Returns a copy of `wait` that also ends with the kernel's run.
Wait WaitInRun(Wait wait, tensorflow::OpKernelContext* context) {
  wait.deadline = std::min(wait.deadline, RunDeadline(context));
  return KernelWait(std::move(wait), context->cancellation_manager());
}

void Report(tensorflow::OpKernelContext* context, const absl::Status& status) {
  if (absl::IsDeadlineExceeded(status)) NoteTimeout(context);
  if (!status.ok()) context->SetStatus(status);
}

}  // namespace

absl::Status ToAbsl(const Status& status) {
  absl::Status converted(static_cast<absl::StatusCode>(status.code()), status.message());
  // By this mark, go/tf tells a full store from a full GPU, and a drained queue from a bad index.
  converted.SetPayload("tfplasma", {});
  return converted;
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
    : AsyncOpKernel(construction), role_(tfgo::RoleOf(*construction)) {
  OP_REQUIRES_OK(construction, construction->GetAttr("plasma_store_socket_name", &socket_));
}

absl::StatusOr<std::vector<TensorView>> ViewInputs(tensorflow::OpKernelContext* context, int first,
                                                   int end, std::deque<std::string>& storage) {
  std::vector<TensorView> views;
  for (int i = first; i < end; ++i) {
    const tensorflow::Tensor& tensor = context->input(i);
    const auto dtype = ToDType(tensor.dtype());
    if (!dtype.ok()) return dtype.status();
    const auto shape = tensor.shape().dim_sizes();
    const std::string_view bytes = *dtype == DType::kString
                                       ? storage.emplace_back(EncodeStrings(StringsOf(tensor)))
                                       : tensor.tensor_data();
    views.push_back({*dtype, {shape.begin(), shape.end()}, bytes});
  }
  return views;
}

std::vector<std::string_view> StringsOf(const tensorflow::Tensor& tensor) {
  const auto elements = tensor.flat<tensorflow::tstring>();
  std::vector<std::string_view> strings;
  strings.reserve(elements.size());
  for (int64_t i = 0; i < elements.size(); ++i) {
    strings.emplace_back(elements(i).data(), elements(i).size());
  }
  return strings;
}

Wait KernelWait(Wait wait, tensorflow::CancellationManager* manager) {
  wait.interrupted = [manager, sigints = SigintWatch()]() mutable {
    return (manager != nullptr && manager->IsCancelled()) || sigints.Interrupted();
  };
  wait.warn = Warn;
  return wait;
}

void RunBlocking(tensorflow::OpKernelContext* context, tensorflow::AsyncOpKernel::DoneCallback done,
                 const std::string& socket, Wait wait, Work work) {
  static auto& threads =
      *new tensorflow::UnboundedWorkQueue(tensorflow::Env::Default(), "tfplasma");
  if (!wait.interrupted) wait = WaitInRun(std::move(wait), context);
  threads.Schedule(
      [context, socket, done = std::move(done), wait = std::move(wait), work = std::move(work)] {
        tfplasma_sweep_holds();
        Result<Client*> client = ClientFor(socket);
        Report(context, client.ok() ? work(**client, wait) : ToAbsl(client.status()));
        done();
      });
}

void RunPromptly(tensorflow::OpKernelContext* context, tensorflow::AsyncOpKernel::DoneCallback done,
                 const std::string& socket, Wait wait, Work work) {
  if (Client* const client = ReadyClientFor(socket)) {
    // The short try may wait for the store's answer for as long as the whole wait lasts, because
    // trying again is safe only once we know that the first try had no effect.
    const auto now = Wait::Clock::now();
    wait = WaitInRun(std::move(wait), context);
    Wait briefly = wait;
    briefly.deadline = std::min(wait.deadline, now + std::chrono::microseconds(200));
    briefly.grace += std::min<Wait::Clock::duration>(wait.deadline - now, Wait::kCentury);
    tfplasma_sweep_holds();
    const absl::Status status = work(*client, briefly);
    if (!absl::IsDeadlineExceeded(status) || Wait::Clock::now() >= wait.deadline) {
      Report(context, status);
      return done();
    }
  }
  RunBlocking(context, std::move(done), socket, std::move(wait), std::move(work));
}

}  // namespace tfplasma
