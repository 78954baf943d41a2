// How kernels reach a GPU. Only linking decides whether there is one, so they compile once.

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
  struct Upload {
    int output;
    tensorflow::TensorShape shape;
    std::string_view bytes;
  };

  virtual ~Accelerator() = default;

  // Starts the definition of one of its kernels. Of those that match, the highest `rank` wins.
  virtual void Place(tensorflow::KernelDefBuilder& kernel, int rank) const = 0;

  // These may wait, so they need a thread of their own.
  virtual absl::Status SetOutputs(tensorflow::OpKernelContext* context,
                                  std::shared_ptr<const Buffer> object,
                                  const std::vector<Upload>& uploads, const Wait& wait) = 0;
  // `tensors` are views of the inputs from the first on.
  virtual absl::Status Put(tensorflow::OpKernelContext* context, Client& client, const ObjectId& id,
                           std::vector<TensorView> tensors, bool pin, const Wait& wait) = 0;
  // `tensors` are views of the last inputs.
  virtual absl::Status Write(tensorflow::OpKernelContext* context, internal::Queue& queue,
                             const internal::Target& target, std::vector<TensorView> tensors,
                             const Wait& wait) = 0;

  // Releases the objects whose uploads have finished.
  virtual void Sweep() = 0;
};

// Null, unless ops/gpu is linked in.
Accelerator* LinkedAccelerator();

// An op's arguments, by where an accelerator's kernel wants them.
struct Arguments {
  std::vector<const char*> on_host;
  const char* values = nullptr;  // On the device, unless they are all int32 or strings.
  const char* types = nullptr;   // The attribute with their types.
};

using KernelFactory = tensorflow::OpKernel* (*)(tensorflow::OpKernelConstruction*);

// Registers `on_host` for the CPU, and both for any accelerator. Its result is for a static.
bool RegisterKernels(const char* op, const Arguments& arguments, KernelFactory on_host,
                     KernelFactory on_device);

template <typename Kernel>
tensorflow::OpKernel* NewHostKernel(tensorflow::OpKernelConstruction* construction) {
  return new Kernel(construction);
}

// For an op with no tensor on a device. It still needs a kernel there, to sit with those that do.
template <typename Kernel>
bool RegisterAnywhere(const char* op, std::vector<const char*> arguments) {
  return RegisterKernels(op, {std::move(arguments)}, NewHostKernel<Kernel>, nullptr);
}

template <typename Kernel>
bool RegisterWithTransfers(const char* op, const Arguments& arguments) {
  return RegisterKernels(
      op, arguments, NewHostKernel<Kernel>, [](tensorflow::OpKernelConstruction* construction) {
        return static_cast<tensorflow::OpKernel*>(new Kernel(construction, LinkedAccelerator()));
      });
}

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_ACCELERATOR_H_
