// The interface through which kernels reach a GPU, and the registration of their kernels.

#ifndef TFPLASMA_OPS_ACCELERATOR_H_
#define TFPLASMA_OPS_ACCELERATOR_H_

#include <memory>
#include <string_view>
#include <vector>

#include "cc/client/queue.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tfplasma {

class Accelerator {
 public:
  // The index and shape of an output, and the bytes that it gets.
  struct Upload {
    int output;
    tensorflow::TensorShape shape;
    std::string_view bytes;
  };

  // Brings the elements of one of a dataset's iterators to the device.
  class Feed {
   public:
    virtual ~Feed() = default;
    // Is like ToTensors in ops/queue_tensors.h, but all except the strings are on the device when
    // it returns. It also fails with the device's error.
    virtual absl::StatusOr<std::vector<tensorflow::Tensor>> Deliver(
        const internal::Taken& taken, bool with_keys, absl::Span<const tensorflow::DataType> types,
        const Wait& wait) = 0;
  };

  virtual ~Accelerator() = default;

  // Returns a feed to that device, whose memory `allocator` gives. It fails if it cannot be opened.
  virtual absl::StatusOr<std::unique_ptr<Feed>> NewFeed(
      const tensorflow::DeviceBase::AcceleratorDeviceInfo& device,
      tensorflow::Allocator* allocator) = 0;

  // The next three calls may wait, so they must not run on an inter-op thread. They return the
  // store's or the device's error.

  // Allocates outputs on the device and enqueues their uploads, holding `object` until those end.
  virtual absl::Status SetOutputs(tensorflow::OpKernelContext* context,
                                  std::shared_ptr<const Buffer> object,
                                  const std::vector<Upload>& uploads, const Wait& wait) = 0;
  // Stores `tensors`, which are views of the kernel's first inputs, as the object `id`.
  virtual absl::Status Put(tensorflow::OpKernelContext* context, Client& client, const ObjectId& id,
                           std::vector<TensorView> tensors, bool pin, const Wait& wait) = 0;
  // Writes `tensors`, which are views of the kernel's last inputs, to `queue`.
  virtual absl::Status Write(tensorflow::OpKernelContext* context, internal::Queue& queue,
                             internal::wire::Address target, std::vector<TensorView> tensors,
                             const Wait& wait) = 0;

  // Releases the objects whose uploads have finished.
  virtual void Sweep() = 0;
};

// Returns null if TensorFlow's GPUs are not NVIDIA's, or $TFPLASMA_GPU_KERNELS is off.
Accelerator* GpuAccelerator();

// The names of an op's arguments, grouped by where an accelerator's kernel keeps them.
struct Arguments {
  std::vector<const char*> on_host;
  const char* values = nullptr;  // On the device, unless they are all int32 or strings.
  const char* types = nullptr;   // The attribute with their types.
};

using KernelFactory = tensorflow::OpKernel* (*)(tensorflow::OpKernelConstruction*);

// Registers `on_host` as the op's CPU kernel. With an accelerator, it also registers `on_device`
// there, and `on_host` for values that stay on the host or if `on_device` is null. It returns true,
// so that a call can initialize a static variable.
bool RegisterKernels(const char* op, const Arguments& arguments, KernelFactory on_host,
                     KernelFactory on_device);

template <typename Kernel>
tensorflow::OpKernel* NewHostKernel(tensorflow::OpKernelConstruction* construction) {
  return new Kernel(construction);
}

// Registers an op that has no tensor on a device. It still needs a kernel there, so that TensorFlow
// can place it with the ops that do.
template <typename Kernel>
bool RegisterAnywhere(const char* op, std::vector<const char*> arguments) {
  return RegisterKernels(op, {std::move(arguments)}, NewHostKernel<Kernel>, nullptr);
}

// Registers a dataset's op. Like TensorFlow's own, it goes to an accelerator only if asked to.
bool RegisterDataset(const char* op, const std::vector<const char*>& arguments,
                     KernelFactory factory);

// Registers an op whose values may be on a device. There, its kernel is given the accelerator.
template <typename Kernel>
bool RegisterWithTransfers(const char* op, const Arguments& arguments) {
  return RegisterKernels(
      op, arguments, NewHostKernel<Kernel>, [](tensorflow::OpKernelConstruction* construction) {
        return static_cast<tensorflow::OpKernel*>(new Kernel(construction, GpuAccelerator()));
      });
}

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_ACCELERATOR_H_
