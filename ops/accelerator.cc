#include "ops/accelerator.h"

namespace tfplasma {
namespace {

using tensorflow::KernelDefBuilder;

// Of the kernels that match, the one with the highest priority wins.
void AddKernel(const char* op, const char* device, int priority,
               const std::vector<const char*>& on_host, KernelFactory factory,
               const char* int32_or_string = nullptr) {
  KernelDefBuilder kernel(op);
  kernel.Device(device).Priority(priority);
  for (const char* name : on_host) kernel.HostMemory(name);
  if (int32_or_string != nullptr) {
    kernel.TypeConstraint(int32_or_string, {tensorflow::DT_INT32, tensorflow::DT_STRING});
  }
  tensorflow::kernel_factory::OpKernelRegistrar(kernel.Build(), op, factory);
}

}  // namespace

bool RegisterKernels(const char* op, const Arguments& arguments, KernelFactory on_host,
                     KernelFactory on_device) {
  AddKernel(op, tensorflow::DEVICE_CPU, 0, {}, on_host);
  if (GpuAccelerator() == nullptr) return true;
  AddKernel(op, tensorflow::DEVICE_GPU, 0, arguments.on_host,
            on_device != nullptr ? on_device : on_host);
  if (on_device == nullptr) return true;

  // TensorFlow keeps int32 tensors on the host, so a second kernel serves values that are all int32
  // or strings. It places a list as a whole, except for its strings, so an int32 tensor in a list
  // with other types is on the device, as it is for TensorFlow's Stage.
  std::vector<const char*> with_values = arguments.on_host;
  with_values.push_back(arguments.values);
  AddKernel(op, tensorflow::DEVICE_GPU, 1, with_values, on_host, arguments.types);
  return true;
}

bool RegisterDataset(const char* op, const std::vector<const char*>& arguments,
                     KernelFactory factory) {
  AddKernel(op, tensorflow::DEVICE_CPU, 2, {}, factory);
  if (GpuAccelerator() != nullptr) AddKernel(op, tensorflow::DEVICE_GPU, 1, arguments, factory);
  return true;
}

}  // namespace tfplasma
