// The accelerator of TensorFlow's GPU devices.

#include "ops/gpu/engines.h"
#include "xla/stream_executor/stream.h"

namespace tfplasma {
namespace {

class Gpus final : public Engines {
  void Place(tensorflow::KernelDefBuilder& kernel, int rank) const override {
    kernel.Device(tensorflow::DEVICE_GPU).Priority(rank);
  }

  // It uses only inline and virtual calls, so the library loads into tensorflow-cpu too.
  Result<Location> Locate(tensorflow::OpKernelContext* context) override {
    const auto* const info = context->device()->tensorflow_accelerator_device_info();
    tensorflow::DeviceContext* const device_context = context->op_device_context();
    // A plug-in's device may be called GPU too.
    if (info == nullptr || device_context == nullptr || device_context->stream() == nullptr ||
        device_context->IsPluggableDevice()) {
      return Status(Code::kUnimplemented,
                    context->device()->name() + " is not a CUDA device: put the op on the CPU");
    }
    // gpu_id is CUDA's number, and not TensorFlow's, which visible_device_list changes.
    return Location{info->gpu_id, device_context->stream()->platform_specific_handle().stream};
  }

  Result<cuda::Device*> Open(int ordinal) override {
    auto gpu = cuda::OpenGpu(ordinal);
    if (!gpu.ok()) return gpu.status();
    return gpu->release();
  }
};

}  // namespace

Accelerator* LinkedAccelerator() {
  static auto* const gpus = new Gpus;
  return gpus;
}

}  // namespace tfplasma
