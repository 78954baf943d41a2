// The kernels of map staging areas and of latest values. On a GPU, their tensors stay in the host's
// memory.

#include "ops/queue_kernel.h"

namespace tfplasma {
namespace {

namespace wire = internal::wire;
using internal::Queue;
using tensorflow::OpKernelConstruction;
using tensorflow::OpKernelContext;

// Like TensorFlow's own map, this takes any tensor with one element.
absl::StatusOr<int64_t> ReadKey(OpKernelContext* context) {
  const tensorflow::Tensor& key = context->input(1);
  if (key.NumElements() == 1) return key.flat<int64_t>()(0);
  return absl::InvalidArgumentError("key must be an int64 scalar, got tensor with shape: " +
                                    key.shape().DebugString());
}

std::vector<int64_t> ReadIndices(const tensorflow::Tensor& indices) {
  const auto flat = indices.flat<int32_t>();
  return {flat.data(), flat.data() + flat.size()};
}

// Outputs a take's key or version, and then its tensors.
absl::Status OutputWithNumber(OpKernelContext* context, const internal::Taken& taken) {
  tensorflow::AllocatorAttributes on_host;
  on_host.set_on_host(true);
  const auto types = absl::MakeConstSpan(context->op_kernel().output_types()).subspan(1);
  auto tensors = ToTensors(taken, false, types, context->get_allocator(on_host));
  if (!tensors.ok()) return tensors.status();
  context->set_output(0, tensorflow::Tensor(taken.label));
  for (size_t i = 0; i < tensors->size(); ++i) context->set_output(i + 1, std::move((*tensors)[i]));
  return absl::OkStatus();
}

class MapStageKernel final : public QueueKernel {
 public:
  using QueueKernel::QueueKernel;

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t,
                   const Wait& wait) const override {
    const auto key = ReadKey(context);
    if (!key.ok()) return key.status();
    std::deque<std::string> encodings;
    const auto tensors = ViewInputs(context, 3, context->num_inputs(), encodings);
    if (!tensors.ok()) return tensors.status();
    const wire::ToMap to{*key, ReadIndices(context->input(2))};
    return Wrote(context, ToAbsl(queue.Write(wire::Encode(to), *tensors, wait)));
  }
};

class MapUnstageKernel final : public QueueKernel {
 public:
  explicit MapUnstageKernel(OpKernelConstruction* construction) : QueueKernel(construction) {
    ReadIfPresent(construction, "peek", peeks_);
    ReadIfPresent(construction, "by_key", by_key_);
  }

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t,
                   const Wait& wait) const override {
    const auto key = ReadKey(context);
    if (!key.ok()) return key.status();
    const wire::ByKey what{!by_key_, *key, ReadIndices(context->input(2)), peeks_};
    auto taken = queue.Take(wire::Encode(what), wait);
    if (!taken.ok()) return ToAbsl(taken.status());
    const absl::Status status = OutputWithNumber(context, *taken);
    return Took(context, peeks_, std::move(*taken), status);
  }

  bool peeks_ = false, by_key_ = false;
};

class PublishKernel final : public QueueKernel {
 public:
  using QueueKernel::QueueKernel;

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t,
                   const Wait& wait) const override {
    std::deque<std::string> encodings;
    const auto tensors = ViewInputs(context, 1, context->num_inputs(), encodings);
    if (!tensors.ok()) return tensors.status();
    Result<int64_t> version = queue.Publish(*tensors, wait);
    if (version.ok()) context->set_output(0, tensorflow::Tensor(*version));
    return Wrote(context, ToAbsl(version.status()));
  }
};

class LatestKernel final : public QueueKernel {
 public:
  using QueueKernel::QueueKernel;

 private:
  absl::Status Run(OpKernelContext* context, Queue queue, uint64_t,
                   const Wait& wait) const override {
    int64_t after = 0;
    TF_RETURN_IF_ERROR(ReadScalar<int64_t>(context, 1, "after must be a scalar", after));
    auto taken = queue.Latest(after, wait);
    return taken.ok() ? OutputWithNumber(context, *taken) : ToAbsl(taken.status());
  }
};

const bool keyed_kernels_registered =
    RegisterAnywhere<MapStageKernel>("PlasmaMapStage", {"handle", "key", "indices", "values"}) &&
    RegisterAnywhere<MapUnstageKernel>("PlasmaMapUnstage",
                                       {"handle", "key", "indices", "taken_key", "values"}) &&
    RegisterAnywhere<PublishKernel>("PlasmaPublish", {"handle", "values", "version"}) &&
    RegisterAnywhere<LatestKernel>("PlasmaLatest", {"handle", "after", "version", "values"});

}  // namespace
}  // namespace tfplasma
