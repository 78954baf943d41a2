// Replaces the kernels of TensorFlow's staging ops, in this process, with ones that never block.
//
// TensorFlow's own Stage, Unstage and StagePeek block their thread while they wait. Its executor
// queues kernels that have been quick behind each other on one thread (ScheduleReady in
// executor.cc), so a get can block the very thread on which its put is queued, and the step hangs.
// The kernels here are asynchronous, and have a higher priority. The ops stay TensorFlow's, so
// graphs do not change. StageSize and StageClear are replaced too, because TensorFlow's type for
// the queue is private.

#ifndef TFPLASMA_GO_TF_STAGING_KERNELS_H_
#define TFPLASMA_GO_TF_STAGING_KERNELS_H_

#include <string_view>
#include <utility>

#include "staging_buffer.h"
#include "step_ledger.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"

namespace tfgo {

// Whether the op of this name runs one of the kernels here.
inline bool IsStagingOp(std::string_view type) {
  return type == "Stage" || type == "Unstage" || type == "StagePeek" || type == "StageSize" ||
         type == "StageClear";
}

// Finds the buffer that a node's attributes name. The first node to run creates it.
class BufferFinder {
 public:
  explicit BufferFinder(tensorflow::OpKernelConstruction* context) {
    OP_REQUIRES_OK(context, context->GetAttr("capacity", &capacity_));
    OP_REQUIRES_OK(context, context->GetAttr("memory_limit", &memory_limit_));
    tensorflow::NodeDef node = context->def();
    node.set_name(std::string(NameBeforeRole(node.name())));
    OP_REQUIRES_OK(context, name_.Init(context->resource_manager(), node,
                                       /*use_node_name_as_default=*/true));
  }

  // Returns null after a failure, which it has reported to `context`. The result is not cached,
  // because Session.ClearResources drops buffers and keeps kernels.
  tensorflow::core::RefCountPtr<StagingBuffer> FindOrCreate(
      tensorflow::OpKernelContext* context) const {
    StagingBuffer* buffer = nullptr;
    const absl::Status status = context->resource_manager()->LookupOrCreate<StagingBuffer>(
        name_.container(), name_.name(), &buffer, [this](StagingBuffer** created) {
          *created = new StagingBuffer(capacity_, memory_limit_);
          return absl::OkStatus();
        });
    if (status.ok()) return tensorflow::core::RefCountPtr<StagingBuffer>(buffer);
    context->SetStatus(status);
    return nullptr;
  }

 private:
  tensorflow::ContainerInfo name_;
  int64_t capacity_ = 0;
  int64_t memory_limit_ = 0;
};

// The kernel of Stage, Unstage or StagePeek.
template <StagingBuffer::Request::Action kAction>
class WaitingKernel final : public tensorflow::AsyncOpKernel {
 public:
  explicit WaitingKernel(tensorflow::OpKernelConstruction* context)
      : AsyncOpKernel(context), finder_(context), role_(RoleOf(*context)) {}

  void ComputeAsync(tensorflow::OpKernelContext* context, DoneCallback done) override {
    Request request{kAction, {}, 0, context->cancellation_manager(), {}};
    OP_REQUIRES_OK_ASYNC(context, ReadInputs(context, request), done);
    const std::shared_ptr<StagingBuffer> buffer = finder_.FindOrCreate(context);
    if (buffer == nullptr) return done();
    request.done = [this, context, buffer, done = std::move(done)](absl::Status status,
                                                                   Element element) {
      if (status.ok() && role_ != Role::kUnwatched) Record(context, buffer, element);
      if (status.ok()) status = SetOutputs(context, std::move(element));
      if (!status.ok()) context->SetStatus(status);
      done();
    };
    buffer->Submit(std::move(request));
  }

 private:
  using Element = StagingBuffer::Element;
  using Request = StagingBuffer::Request;

  void Record(tensorflow::OpKernelContext* context, const std::shared_ptr<StagingBuffer>& buffer,
              const Element& element) const {
    const auto ledger = StepLedger::Of(context);
    if (role_ == Role::kLasting) {
      return ledger->AddLasting({kAction == Request::kGet, kAction == Request::kPut});
    }
    ledger->AddUndoable([buffer, element](bool undo) {
      if (undo) buffer->PutBack(element);
    });
  }

  static absl::Status ReadInputs(tensorflow::OpKernelContext* context, Request& request) {
    if constexpr (kAction == Request::kPut) {
      for (int i = 0; i < context->num_inputs(); ++i) request.element.push_back(context->input(i));
    } else if constexpr (kAction == Request::kPeek) {
      if (context->input(0).dims() != 0) return absl::InvalidArgumentError("index must be scalar");
      const int32_t index = context->input(0).scalar<int32_t>()();
      if (index < 0) {
        return absl::InvalidArgumentError(absl::StrCat("index must not be negative: ", index));
      }
      request.index = index;
    }
    return absl::OkStatus();
  }

  static absl::Status SetOutputs(tensorflow::OpKernelContext* context, Element element) {
    const int count = context->num_outputs();
    if (element.size() != static_cast<size_t>(count)) {
      return absl::InvalidArgumentError(
          absl::StrCat("Mismatch stage/unstage: ", element.size(), " vs. ", count));
    }
    for (int i = 0; i < count; ++i) context->set_output(i, std::move(element[i]));
    return absl::OkStatus();
  }

  const BufferFinder finder_;
  const Role role_;
};

class StageSizeKernel final : public tensorflow::OpKernel {
 public:
  explicit StageSizeKernel(tensorflow::OpKernelConstruction* context)
      : OpKernel(context), finder_(context) {}

  void Compute(tensorflow::OpKernelContext* context) override {
    const auto buffer = finder_.FindOrCreate(context);
    if (buffer == nullptr) return;
    tensorflow::Tensor* size = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, tensorflow::TensorShape(), &size));
    size->scalar<int32_t>()() = static_cast<int32_t>(buffer->Size());
  }

 private:
  const BufferFinder finder_;
};

class StageClearKernel final : public tensorflow::OpKernel {
 public:
  explicit StageClearKernel(tensorflow::OpKernelConstruction* context)
      : OpKernel(context), finder_(context) {}

  void Compute(tensorflow::OpKernelContext* context) override {
    if (const auto buffer = finder_.FindOrCreate(context)) buffer->Clear();
  }

 private:
  const BufferFinder finder_;
};

using StageKernel = WaitingKernel<StagingBuffer::Request::kPut>;
using UnstageKernel = WaitingKernel<StagingBuffer::Request::kGet>;
using StagePeekKernel = WaitingKernel<StagingBuffer::Request::kPeek>;

#define TFGO_REGISTER_STAGING_KERNELS(device)                                               \
  REGISTER_KERNEL_BUILDER(Name("Stage").Device(device).Priority(1), StageKernel);           \
  REGISTER_KERNEL_BUILDER(Name("Unstage").Device(device).Priority(1), UnstageKernel);       \
  REGISTER_KERNEL_BUILDER(Name("StagePeek").Device(device).HostMemory("index").Priority(1), \
                          StagePeekKernel);                                                 \
  REGISTER_KERNEL_BUILDER(Name("StageSize").Device(device).HostMemory("size").Priority(1),  \
                          StageSizeKernel);                                                 \
  REGISTER_KERNEL_BUILDER(Name("StageClear").Device(device).Priority(1), StageClearKernel)

// Both devices get the same priority, because TensorFlow also places nodes by it. DEVICE_DEFAULT
// cannot be used: TensorFlow refuses two default kernels for one op, whatever their priorities.
TFGO_REGISTER_STAGING_KERNELS(tensorflow::DEVICE_CPU);
TFGO_REGISTER_STAGING_KERNELS(tensorflow::DEVICE_GPU);

#undef TFGO_REGISTER_STAGING_KERNELS

inline bool ChangesAStagingArea(std::string_view type) {
  return type == "Stage" || type == "Unstage";
}

using StagingRolePass = RolePass<ChangesAStagingArea>;
REGISTER_OPTIMIZATION(tensorflow::OptimizationPassRegistry::POST_REWRITE_FOR_EXEC, 101,
                      StagingRolePass);

}  // namespace tfgo

#endif  // TFPLASMA_GO_TF_STAGING_KERNELS_H_
