#include "ops/accelerator.h"

namespace tfplasma {

__attribute__((weak)) Accelerator* LinkedAccelerator() { return nullptr; }

bool RegisterKernels(const char* op, const Arguments& arguments, KernelFactory on_host,
                     KernelFactory on_device) {
  const auto add = [op](tensorflow::KernelDefBuilder& kernel, KernelFactory factory) {
    tensorflow::kernel_factory::OpKernelRegistrar(kernel.Build(), op, factory);
  };
  add(tensorflow::KernelDefBuilder(op).Device(tensorflow::DEVICE_CPU), on_host);
  const Accelerator* const accelerator = LinkedAccelerator();
  if (accelerator == nullptr) return true;

  tensorflow::KernelDefBuilder general(op), small_types(op);
  for (const char* name : arguments.on_host) {
    general.HostMemory(name);
    small_types.HostMemory(name);
  }
  accelerator->Place(general, 0);
  add(general, on_device != nullptr ? on_device : on_host);
  if (on_device == nullptr) return true;

  // TensorFlow keeps int32 on the host. It places a list as a whole, but for its strings, so in a
  // mixed list int32 is on the device, as it is for TensorFlow's Stage.
  accelerator->Place(small_types, 1);
  small_types.TypeConstraint(arguments.types, {tensorflow::DT_INT32, tensorflow::DT_STRING});
  add(small_types.HostMemory(arguments.values), on_host);
  return true;
}

}  // namespace tfplasma
