// The accelerator of TensorFlow's GPU devices.

#include "cc/client/switches.h"
#include "cc/cuda/feed.h"
#include "cc/cuda/gpus.h"
#include "ops/accelerator.h"
#include "ops/host.h"
#include "ops/queue_tensors.h"
#include "ops/store_kernel.h"
#include "ops/warnings.h"
#include "tensorflow/core/util/port.h"
#include "xla/stream_executor/stream.h"

namespace tfplasma {
namespace {

using tensorflow::OpKernelContext;
using tensorflow::Tensor;
using DeviceInfo = tensorflow::DeviceBase::AcceleratorDeviceInfo;

// This uses only inline and virtual calls, so that the library also loads into tensorflow-cpu.
Result<cuda::DeviceAccess> AccessFor(const DeviceInfo* info, tensorflow::DeviceContext* context) {
  // A device from a TensorFlow plug-in may also have the type GPU.
  if (info == nullptr || context == nullptr || context->stream() == nullptr ||
      context->IsPluggableDevice()) {
    return Status(Code::kUnimplemented,
                  "this GPU is not a CUDA device: set TFPLASMA_GPU_KERNELS=off");
  }
  // gpu_id is CUDA's number, and not TensorFlow's, which visible_device_list changes.
  auto engine = cuda::Gpus::OfProcess().EngineFor(info->gpu_id);
  if (!engine.ok()) return engine.status();
  return cuda::DeviceAccess{**engine, context->stream()->platform_specific_handle().stream};
}

Result<cuda::DeviceAccess> AccessFor(OpKernelContext* context) {
  return AccessFor(context->device()->tensorflow_accelerator_device_info(),
                   context->op_device_context());
}

cuda::Sources SourcesOf(OpKernelContext* context, int first, std::vector<TensorView> tensors) {
  const auto inputs = std::make_shared<std::vector<tensorflow::Tensor>>();
  std::vector<bool> on_device;
  for (size_t i = first; i < first + tensors.size(); ++i) {
    on_device.push_back(context->input_memory_type(i) == tensorflow::DEVICE_MEMORY);
    inputs->push_back(context->input(i));
  }
  return {std::move(tensors), std::move(on_device), inputs};
}

class TensorFeed final : public Accelerator::Feed {
 public:
  TensorFeed(cuda::DeviceAccess gpu, tensorflow::Allocator* allocator)
      : feed_(gpu.engine), compute_(gpu.compute), allocator_(allocator) {}

  absl::StatusOr<std::vector<Tensor>> Deliver(const internal::Taken& taken, bool with_keys,
                                              absl::Span<const tensorflow::DataType> types,
                                              const Wait& wait) override {
    // The host makes the strings and a barrier's indices, and empty stand-ins for the other values.
    internal::Taken for_host = taken;
    for (internal::Value& value : for_host.values) {
      if (value.dtype != DType::kString) value = {value.name, value.dtype, {0}, {}, nullptr};
    }
    auto element = ToTensors(for_host, with_keys, types, tensorflow::cpu_allocator());
    if (!element.ok()) return element;

    const size_t first_value = types.size() - taken.values.size();
    std::vector<cuda::Feed::Pieces> pieces(types.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (types[i] == tensorflow::DT_STRING) continue;
      pieces[i] = i < first_value ? cuda::Feed::Pieces{(*element)[i].tensor_data()}
                                  : taken.values[i - first_value].pieces;
    }
    const auto allocate = [this](size_t size, bool optional) { return Allocate(size, optional); };
    auto uploaded = feed_.Deliver(compute_, taken, pieces, allocate, wait);
    if (!uploaded.ok()) return ToAbsl(uploaded.status());

    for (size_t i = 0; i < types.size(); ++i) {
      if (types[i] == tensorflow::DT_STRING) continue;
      tensorflow::TensorShape shape = (*element)[i].shape();
      if (i >= first_value) {
        TF_RETURN_IF_ERROR(
            tensorflow::TensorShape::BuildTensorShape(taken.values[i - first_value].shape, &shape));
      }
      TF_RETURN_IF_ERROR(View((*uploaded)[i], types[i], shape, (*element)[i]));
    }
    return element;
  }

 private:
  // The memory's owner is a tensor of bytes.
  cuda::DeviceMemory Allocate(size_t size, bool is_optional) const {
    // By default the allocator would wait ten seconds for memory, and then fill the log.
    tensorflow::AllocationAttributes attributes;
    attributes.retry_on_failure = !is_optional;
    const auto bytes =
        std::make_shared<Tensor>(allocator_, tensorflow::DT_UINT8,
                                 tensorflow::TensorShape({static_cast<int64_t>(size)}), attributes);
    if (!bytes->IsInitialized()) return {};
    return {bytes, static_cast<char*>(bytes->data()), size};
  }

  // Makes `tensor` a view of the start of `memory`.
  absl::Status View(const cuda::DeviceMemory& memory, tensorflow::DataType type,
                    const tensorflow::TensorShape& shape, Tensor& tensor) const {
    const int64_t size = shape.num_elements() * tensorflow::DataTypeSize(type);
    if (size > 0) {
      return tensor.BitcastFrom(static_cast<Tensor*>(memory.owner.get())->Slice(0, size), type,
                                shape);
    }
    tensor = Tensor(allocator_, type, shape);
    return absl::OkStatus();
  }

  cuda::Feed feed_;
  const cuda::Stream compute_;
  tensorflow::Allocator* const allocator_;
};

class CudaAccelerator final : public Accelerator {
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
    return std::make_unique<TensorFeed>(*gpu, allocator);
  }

  void Sweep() override { cuda::Gpus::OfProcess().Sweep(); }
};

}  // namespace

// AMD's build of TensorFlow also calls its devices GPU.
Accelerator* GpuAccelerator() {
  static auto* const accelerator =
      !tensorflow::IsBuiltWithROCm() && internal::ReadSwitch("TFPLASMA_GPU_KERNELS", true, Warn)
          ? new CudaAccelerator
          : nullptr;
  return accelerator;
}

extern "C" TFPLASMA_EXPORT void tfplasma_adopt_gpus(const void* shared) {
  cuda::Gpus::Adopt(*static_cast<const cuda::Gpus::Shared*>(shared));
}

}  // namespace tfplasma
