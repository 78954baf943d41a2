#include "ops/gpu/engines.h"

#include <pthread.h>

#include "ops/store_kernel.h"

namespace tfplasma {
namespace {

using tensorflow::OpKernelContext;

// Such a child has none of the engines' threads, perhaps their locks, and no use of CUDA.
bool forked_after_start = false;

cuda::Sources SourcesOf(OpKernelContext* context, int first, std::vector<TensorView> tensors) {
  const auto inputs = std::make_shared<std::vector<tensorflow::Tensor>>();
  std::vector<bool> on_device;
  for (size_t i = first; i < first + tensors.size(); ++i) {
    on_device.push_back(context->input_memory_type(i) == tensorflow::DEVICE_MEMORY);
    inputs->push_back(context->input(i));
  }
  return {std::move(tensors), std::move(on_device), inputs};
}

}  // namespace

Result<cuda::Site> Engines::SiteOf(OpKernelContext* context) {
  if (forked_after_start) {
    return Status(Code::kFailedPrecondition, "a forked child cannot use its parent's GPUs");
  }
  auto location = Locate(context);
  if (!location.ok()) return location.status();
  if (!started_.exchange(true)) pthread_atfork(nullptr, nullptr, [] { forked_after_start = true; });
  const std::lock_guard lock(mutex_);
  auto engine = engines_.find(location->ordinal);
  if (engine == engines_.end()) {
    auto device = Open(location->ordinal);
    auto started = device.ok() ? cuda::Engine::Start(**device, registry_) : device.status();
    if (!started.ok()) return started.status();
    engine = engines_.emplace(location->ordinal, std::move(*started)).first;
  }
  return cuda::Site{*engine->second, location->compute};
}

// The outputs need no owner: the allocator reuses memory in the compute stream's order.
absl::Status Engines::SetOutputs(OpKernelContext* context, std::shared_ptr<const Buffer> object,
                                 const std::vector<Upload>& uploads, const Wait& wait) {
  auto site = SiteOf(context);
  if (!site.ok()) return ToAbsl(site.status());
  std::vector<cuda::Segment> segments;
  for (const Upload& upload : uploads) {
    tensorflow::Tensor* output;
    TF_RETURN_IF_ERROR(context->allocate_output(upload.output, upload.shape, &output));
    segments.push_back({const_cast<char*>(output->tensor_data().data()),
                        const_cast<char*>(upload.bytes.data()), upload.bytes.size()});
  }
  return ToAbsl(cuda::Upload(*site, std::move(object), std::move(segments), wait));
}

absl::Status Engines::Put(OpKernelContext* context, Client& client, const ObjectId& id,
                          std::vector<TensorView> tensors, bool pin, const Wait& wait) {
  auto site = SiteOf(context);
  if (!site.ok()) return ToAbsl(site.status());
  return ToAbsl(
      cuda::PutTensors(*site, client, id, SourcesOf(context, 0, std::move(tensors)), pin, wait));
}

absl::Status Engines::Write(OpKernelContext* context, internal::Queue& queue,
                            const internal::Target& target, std::vector<TensorView> tensors,
                            const Wait& wait) {
  auto site = SiteOf(context);
  if (!site.ok()) return ToAbsl(site.status());
  const int first = context->num_inputs() - tensors.size();
  return ToAbsl(
      cuda::Write(*site, queue, target, SourcesOf(context, first, std::move(tensors)), wait));
}

void Engines::Sweep() {
  if (!started_ || forked_after_start) return;
  const std::lock_guard lock(mutex_);
  for (const auto& [ordinal, engine] : engines_) engine->Sweep();
}

}  // namespace tfplasma
