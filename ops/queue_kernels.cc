// The kernels that use a staging area or barrier, given its handle.

#include <map>

#include "ops/queue_kernel.h"

namespace tfplasma {
namespace {

namespace wire = internal::wire;
using internal::Action;
using internal::Queue;
using tensorflow::OpKernelConstruction;
using tensorflow::OpKernelContext;

absl::Status ReadProducer(OpKernelContext* context, uint64_t& producer) {
  return ReadScalar<int64_t>(context, 1, "producer must be a scalar", producer);
}

class OfferKernel final : public QueueKernel {
 public:
  explicit OfferKernel(OpKernelConstruction* construction, Accelerator* accelerator = nullptr)
      : QueueKernel(construction, accelerator),
        has_keys_(construction->HasAttr("component_index")) {
    ReadIfPresent(construction, "component_index", component_);
  }

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t,
                   const Wait& wait) const override {
    uint64_t producer = 0;
    TF_RETURN_IF_ERROR(ReadProducer(context, producer));
    if (has_keys_ && context->input(2).dims() != 1) {
      return absl::InvalidArgumentError("keys must be a vector");
    }
    const std::string target =
        has_keys_
            ? wire::Encode(wire::ToBarrier{producer, component_, StringsOf(context->input(2))})
            : wire::Encode(wire::ToArea{producer});
    std::deque<std::string> encodings;
    auto tensors = ViewInputs(context, has_keys_ ? 3 : 2, context->num_inputs(), encodings);
    if (!tensors.ok()) return tensors.status();
    if (accelerator_ != nullptr) {
      return Wrote(context, accelerator_->Write(context, queue, target, std::move(*tensors), wait));
    }
    return Wrote(context, ToAbsl(queue.Write(target, *tensors, wait)));
  }

  const bool has_keys_;
  int64_t component_ = 0;
};

class TakeKernel final : public QueueKernel {
 public:
  explicit TakeKernel(OpKernelConstruction* construction, Accelerator* accelerator = nullptr)
      : QueueKernel(construction, accelerator),
        has_keys_(construction->HasAttr("allow_small_batch")) {
    ReadIfPresent(construction, "allow_small_batch", request_.allow_small);
    ReadIfPresent(construction, "wait_for_incomplete", request_.await_incomplete);
    ReadIfPresent(construction, "up_to", request_.up_to);
    int64_t reader = 0;
    ReadIfPresent(construction, "epoch_reader", reader);
    request_.reader = request_.iterator = reader;
    peeks_ = type_string() == "PlasmaStagePeek";
  }

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t origin,
                   const Wait& wait) const override {
    wire::Next request = request_;
    request.origin = origin;
    if (context->num_inputs() > 1) {
      const char* const message =
          has_keys_ ? "num_elements must be a scalar." : "index must be scalar";
      TF_RETURN_IF_ERROR(ReadScalar<int32_t>(context, 1, message, request.count));
    }
    auto taken = queue.Take(
        peeks_ ? wire::Encode(wire::Peek{request.count, 0, origin}) : wire::Encode(request), wait);
    if (!taken.ok()) return ToAbsl(taken.status());
    const absl::Status status = Deliver(context, *taken, wait);
    return Took(context, peeks_, std::move(*taken), status);
  }

  bool OnDevice(size_t output) const {
    return accelerator_ != nullptr && output < output_memory_types().size() &&
           output_memory_types()[output] == tensorflow::DEVICE_MEMORY;
  }

  absl::Status Deliver(OpKernelContext* context, internal::Taken& taken, const Wait& wait) const {
    if (accelerator_ != nullptr && (taken.chunks.size() != 1 || !taken.keys.empty())) {
      return absl::InvalidArgumentError("this op needs the handle of a staging area");
    }
    for (size_t i = 0; i < taken.values.size(); ++i) {
      // An upload is the copy that the store asks for when it does not lend.
      if (OnDevice(i)) taken.values[i].BorrowFrom(taken.chunks.front());
    }
    tensorflow::AllocatorAttributes on_host;
    on_host.set_on_host(true);
    auto tensors = ToTensors(taken, has_keys_, output_types(), context->get_allocator(on_host));
    if (!tensors.ok()) return tensors.status();
    std::vector<Accelerator::Upload> uploads;
    for (int i = 0; i < num_outputs(); ++i) {
      tensorflow::Tensor& tensor = (*tensors)[i];
      if (OnDevice(i)) {
        // The tensor shows a guarded view, and only the store's own mapping is page-locked.
        const auto& pieces = taken.values[i].pieces;
        uploads.push_back({i, tensor.shape(), pieces.empty() ? std::string_view() : pieces[0]});
      } else {
        context->set_output(i, std::move(tensor));
      }
    }
    if (uploads.empty()) return absl::OkStatus();
    return accelerator_->SetOutputs(context, taken.chunks.front(), uploads, wait);
  }

  const bool has_keys_;
  bool peeks_ = false;
  wire::Next request_;
};

class RemoveKernel final : public QueueKernel {
 public:
  using QueueKernel::QueueKernel;

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t,
                   const Wait& wait) const override {
    if (context->input(1).dims() != 1) return absl::InvalidArgumentError("keys must be a vector");
    Result<int64_t> removed = queue.Remove(StringsOf(context->input(1)), wait);
    if (removed.ok()) context->set_output(0, tensorflow::Tensor(static_cast<int32_t>(*removed)));
    return Wrote(context, ToAbsl(removed.status()));
  }
};

class ControlKernel final : public QueueKernel {
 public:
  explicit ControlKernel(OpKernelConstruction* construction) : QueueKernel(construction) {
    const std::map<std::string, Action> actions = {
        {"PlasmaQueueSize", Action::kSize}, {"PlasmaQueueJoin", Action::kJoin},
        {"clear", Action::kClear},          {"close", Action::kClose},
        {"delete", Action::kDelete},        {"close_and_cancel", Action::kCloseAndCancel},
        {"end_epoch", Action::kEndEpoch},   {"finish", Action::kFinish},
        {"check_open", Action::kCheckOpen}};
    std::string action = type_string();
    ReadIfPresent(construction, "action", action);
    ReadIfPresent(construction, "incomplete", incomplete_);
    const auto found = actions.find(action);
    OP_REQUIRES(construction, found != actions.end(),
                absl::InvalidArgumentError("unknown action " + action));
    action_ = found->second;
  }

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t,
                   const Wait& wait) const override {
    uint64_t producer = 0;
    std::string failure;
    if (context->num_inputs() > 1) {
      TF_RETURN_IF_ERROR(ReadProducer(context, producer));
      TF_RETURN_IF_ERROR(
          ReadScalar<tensorflow::tstring>(context, 2, "failure must be a scalar", failure));
    }
    auto answer = queue.Control(action_, producer, failure, wait);
    if (!answer.ok()) return ToAbsl(answer.status());
    if (action_ == Action::kJoin)
      context->set_output(0, tensorflow::Tensor(static_cast<int64_t>(answer->producer)));
    if (action_ == Action::kSize) {
      context->set_output(0, tensorflow::Tensor(static_cast<int32_t>(
                                 incomplete_ ? answer->incomplete : answer->ready)));
    }
    return absl::OkStatus();
  }

  Action action_ = Action::kSize;
  bool incomplete_ = false;
};

const bool queue_kernels_registered =
    RegisterWithTransfers<OfferKernel>("PlasmaStage",
                                       {{"handle", "producer"}, "values", "dtypes"}) &&
    RegisterWithTransfers<TakeKernel>("PlasmaUnstage", {{"handle"}, "values", "dtypes"}) &&
    RegisterWithTransfers<TakeKernel>("PlasmaStagePeek",
                                      {{"handle", "index"}, "values", "dtypes"}) &&
    RegisterAnywhere<ControlKernel>("PlasmaQueueSize", {"handle", "size"}) &&
    RegisterAnywhere<ControlKernel>("PlasmaQueueJoin", {"handle", "producer"}) &&
    RegisterAnywhere<ControlKernel>("PlasmaQueueControl", {"handle", "producer", "failure"});

using tensorflow::DEVICE_CPU;
REGISTER_KERNEL_BUILDER(Name("PlasmaBarrierInsertMany").Device(DEVICE_CPU), OfferKernel);
REGISTER_KERNEL_BUILDER(Name("PlasmaBarrierTakeMany").Device(DEVICE_CPU), TakeKernel);
REGISTER_KERNEL_BUILDER(Name("PlasmaBarrierRemove").Device(DEVICE_CPU), RemoveKernel);

}  // namespace
}  // namespace tfplasma
