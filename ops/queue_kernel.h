// The base of the kernels whose first input is the handle of a queue.

#ifndef TFPLASMA_OPS_QUEUE_KERNEL_H_
#define TFPLASMA_OPS_QUEUE_KERNEL_H_

#include "ops/accelerator.h"
#include "ops/queue_tensors.h"
#include "ops/store_kernel.h"

namespace tfplasma {

// Reads a scalar input of type T into `result`, or fails with `message`.
template <typename T, typename Result>
absl::Status ReadScalar(tensorflow::OpKernelContext* context, int input, const char* message,
                        Result& result) {
  if (context->input(input).dims() != 0) return absl::InvalidArgumentError(message);
  result = context->input(input).scalar<T>()();
  return absl::OkStatus();
}

class QueueKernel : public tensorflow::AsyncOpKernel {
 public:
  explicit QueueKernel(tensorflow::OpKernelConstruction* construction,
                       Accelerator* accelerator = nullptr)
      : AsyncOpKernel(construction), accelerator_(accelerator), role_(tfgo::RoleOf(*construction)) {
    ReadIfPresent(construction, "timeout_ms", timeout_ms_);
  }

  void ComputeAsync(tensorflow::OpKernelContext* context, DoneCallback done) final {
    const auto handle = QueueHandle::Parse(context->input(0));
    OP_REQUIRES_OK_ASYNC(context, handle.status(), done);
    const auto run = accelerator_ != nullptr ? RunBlocking : RunPromptly;
    run(context, std::move(done), handle->socket, Wait::Milliseconds(timeout_ms_),
        [this, context, handle = *handle](Client& client, const Wait& wait) {
          return Run(context, internal::Queue(client, handle.spec), handle.origin, wait);
        });
  }

 protected:
  template <typename T>
  static void ReadIfPresent(tensorflow::OpKernelConstruction* construction, const char* name,
                            T& value) {
    if (construction->HasAttr(name))
      OP_REQUIRES_OK(construction, construction->GetAttr(name, &value));
  }

  // Returns the status of a write.
  absl::Status Wrote(tensorflow::OpKernelContext* context, absl::Status status) const {
    if (status.ok()) NoteWrite(context, role_);
    return status;
  }

  // Returns the status of a take's delivery. After a failure it gives the items back.
  absl::Status Took(tensorflow::OpKernelContext* context, bool peeks, internal::Taken taken,
                    absl::Status status) const {
    if (!status.ok()) taken.GiveBack();
    if (status.ok() && !peeks) NoteTake(context, role_, std::move(taken));
    return status;
  }

  Accelerator* const accelerator_;
  const Role role_;

 private:
  virtual absl::Status Run(tensorflow::OpKernelContext* context, internal::Queue queue,
                           uint64_t origin, const Wait& wait) const = 0;

  int64_t timeout_ms_ = -1;
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_QUEUE_KERNEL_H_
