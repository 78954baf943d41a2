// The accelerator of TensorFlow's GPU devices.

#include <pthread.h>

#include <atomic>
#include <map>
#include <mutex>

#include "cc/client/switches.h"
#include "cc/cuda/objects.h"
#include "ops/accelerator.h"
#include "ops/gpu/feed.h"
#include "ops/store_kernel.h"
#include "ops/warnings.h"
#include "xla/stream_executor/stream.h"

namespace tfplasma {
namespace {

using tensorflow::OpKernelContext;
using DeviceInfo = tensorflow::DeviceBase::AcceleratorDeviceInfo;

// Set in a child that was forked after an engine started. It has none of the engines' threads, may
// have inherited their mutexes while locked, and cannot use CUDA.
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

// It starts an engine for each GPU at that GPU's first use, and is never destroyed.
class Gpus final : public Accelerator {
 public:
  // Nothing needs to keep the outputs alive. TensorFlow reuses device memory only for later work on
  // the compute stream, which waits for the upload.
  absl::Status SetOutputs(OpKernelContext* context, std::shared_ptr<const Buffer> object,
                          const std::vector<Upload>& uploads, const Wait& wait) override {
    auto gpu = AccessFor(context);
    if (!gpu.ok()) return ToAbsl(gpu.status());
    std::vector<cuda::Segment> segments;
    for (const Upload& upload : uploads) {
      tensorflow::Tensor* output;
      TF_RETURN_IF_ERROR(context->allocate_output(upload.output, upload.shape, &output));
      segments.push_back({const_cast<char*>(output->tensor_data().data()),
                          const_cast<char*>(upload.bytes.data()), upload.bytes.size()});
    }
    return ToAbsl(cuda::Upload(*gpu, std::move(object), std::move(segments), wait));
  }

  absl::Status Put(OpKernelContext* context, Client& client, const ObjectId& id,
                   std::vector<TensorView> tensors, bool pin, const Wait& wait) override {
    auto gpu = AccessFor(context);
    if (!gpu.ok()) return ToAbsl(gpu.status());
    return ToAbsl(
        cuda::PutTensors(*gpu, client, id, SourcesOf(context, 0, std::move(tensors)), pin, wait));
  }

  absl::Status Write(OpKernelContext* context, internal::Queue& queue,
                     internal::wire::Address target, std::vector<TensorView> tensors,
                     const Wait& wait) override {
    auto gpu = AccessFor(context);
    if (!gpu.ok()) return ToAbsl(gpu.status());
    const int first = context->num_inputs() - tensors.size();
    return ToAbsl(
        cuda::Write(*gpu, queue, target, SourcesOf(context, first, std::move(tensors)), wait));
  }

  absl::StatusOr<std::unique_ptr<Feed>> NewFeed(const DeviceInfo& device,
                                                tensorflow::Allocator* allocator) override {
    auto gpu = AccessFor(&device, device.default_context);
    if (!gpu.ok()) return ToAbsl(gpu.status());
    return std::make_unique<GpuFeed>(*gpu, allocator, tensorflow::cpu_allocator());
  }

  void Sweep() override {
    if (!started_ || forked_after_start) return;
    const std::lock_guard lock(mutex_);
    for (const auto& [ordinal, gpu] : gpus_) gpu.engine->Sweep();
  }

 private:
  struct Gpu {
    std::unique_ptr<cuda::Device> device;
    std::unique_ptr<cuda::Engine> engine;
  };

  Result<cuda::DeviceAccess> AccessFor(OpKernelContext* context) {
    return AccessFor(context->device()->tensorflow_accelerator_device_info(),
                     context->op_device_context());
  }

  // This uses only inline and virtual calls, so that the library also loads into tensorflow-cpu.
  Result<cuda::DeviceAccess> AccessFor(const DeviceInfo* info, tensorflow::DeviceContext* context) {
    if (forked_after_start) {
      return Status(Code::kFailedPrecondition, "a forked child cannot use its parent's GPUs");
    }
    // A device from a TensorFlow plug-in may also have the type GPU.
    if (info == nullptr || context == nullptr || context->stream() == nullptr ||
        context->IsPluggableDevice()) {
      return Status(Code::kUnimplemented,
                    "this GPU is not a CUDA device: set TFPLASMA_GPU_KERNELS=off");
    }
    if (!started_.exchange(true)) {
      pthread_atfork(nullptr, nullptr, [] { forked_after_start = true; });
    }
    // gpu_id is CUDA's number, and not TensorFlow's, which visible_device_list changes.
    const std::lock_guard lock(mutex_);
    auto gpu = gpus_.find(info->gpu_id);
    if (gpu == gpus_.end()) {
      auto device = cuda::OpenGpu(info->gpu_id);
      auto engine = device.ok() ? cuda::Engine::Start(**device, registry_) : device.status();
      if (!engine.ok()) return engine.status();
      gpu = gpus_.emplace(info->gpu_id, Gpu{std::move(*device), std::move(*engine)}).first;
    }
    return cuda::DeviceAccess{*gpu->second.engine,
                              context->stream()->platform_specific_handle().stream};
  }

  cuda::Registry registry_;
  std::atomic<bool> started_{false};
  std::mutex mutex_;
  std::map<int, Gpu> gpus_;
};

}  // namespace

Accelerator* LinkedAccelerator() {
  static auto* const gpus =
      internal::ReadSwitch("TFPLASMA_GPU_KERNELS", true, Warn) ? new Gpus : nullptr;
  return gpus;
}

}  // namespace tfplasma
