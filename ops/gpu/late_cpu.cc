// For tests: an accelerator whose kernels outrank the CPU's, and copy through a LateDevice. So
// TensorFlow runs the GPU kernels' code, on a machine that has no GPU.

#include "cc/cuda/testing/late_device.h"
#include "ops/gpu/engines.h"
#include "ops/host.h"

namespace tfplasma {
namespace {

class LateCpu final : public Engines {
 public:
  cuda::LateDevice device{/*foreign_memory=*/true};

 private:
  void Place(tensorflow::KernelDefBuilder& kernel, int rank) const override {
    kernel.Device(tensorflow::DEVICE_CPU).Priority(1 + rank);
  }

  // The CPU's next kernel is on no stream, so this stands in for its place on the compute stream.
  absl::Status SetOutputs(tensorflow::OpKernelContext* context,
                          std::shared_ptr<const Buffer> object, const std::vector<Upload>& uploads,
                          const Wait& wait) override {
    const absl::Status status = Engines::SetOutputs(context, std::move(object), uploads, wait);
    device.Drain(compute_.get());
    return status;
  }

  Result<Location> Locate(tensorflow::OpKernelContext*) override {
    return Location{0, compute_.get()};
  }
  Result<cuda::Device*> Open(int) override { return &device; }

  const cuda::Resource compute_ = *device.NewStream();
};

LateCpu& late_cpu() {
  static auto& accelerator = *new LateCpu;
  return accelerator;
}

}  // namespace

Accelerator* LinkedAccelerator() { return &late_cpu(); }

extern "C" {
TFPLASMA_EXPORT void tfplasma_test_fail_after(int calls) { late_cpu().device.FailAfter(calls); }
TFPLASMA_EXPORT void tfplasma_test_pause(int paused) { late_cpu().device.Pause(paused); }
TFPLASMA_EXPORT int tfplasma_test_copies() { return late_cpu().device.counts().copies; }
}

}  // namespace tfplasma
