// What TensorFlow asks of NVIDIA's other libraries before it will use a GPU. The mock is installed
// under their names too. TensorFlow turns a call of a missing function into an error.

#include <cuda_runtime_api.h>

#include <cstdio>

#include "cc/cuda/mock/machine.h"

namespace tfplasma::mock {
namespace {

// The runtime's errors have the driver's numbers.
cudaError_t FromDriver(CUresult result) { return static_cast<cudaError_t>(result); }

int Attribute(CUdevice_attribute attribute, int gpu) {
  int value = 0;
  cuDeviceGetAttribute(&value, attribute, gpu);
  return value;
}

}  // namespace

extern "C" {

// CUDA's runtime.

cudaError_t cudaRuntimeGetVersion(int* version) { return FromDriver(cuDriverGetVersion(version)); }
cudaError_t cudaDriverGetVersion(int* version) { return FromDriver(cuDriverGetVersion(version)); }
cudaError_t cudaGetDeviceCount(int* count) { return FromDriver(cuDeviceGetCount(count)); }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t) { return "cudaErrorUnknown"; }
const char* cudaGetErrorString(cudaError_t) { return "the mock driver cannot do this"; }

cudaError_t cudaGetDevice(int* gpu) {
  *gpu = CurrentGpu() == kNoGpu ? 0 : CurrentGpu();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int gpu) {
  CUcontext context;
  const CUresult result = cuDevicePrimaryCtxRetain(&context, gpu);
  return FromDriver(result == CUDA_SUCCESS ? cuCtxSetCurrent(context) : result);
}

cudaError_t cudaFree(void* memory) {
  return memory == nullptr ? cudaSuccess
                           : FromDriver(cuMemFree(reinterpret_cast<CUdeviceptr>(memory)));
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int gpu) {
  return FromDriver(cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), gpu));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return FromDriver(cuCtxGetStreamPriorityRange(least, greatest));
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  *properties = {};
  cuDeviceGetName(properties->name, sizeof(properties->name), gpu);
  cuDeviceTotalMem(&properties->totalGlobalMem, gpu);
  properties->major = Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu);
  properties->minor = Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu);
  properties->multiProcessorCount = Attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu);
  properties->maxThreadsPerBlock = Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, gpu);
  properties->maxThreadsPerMultiProcessor =
      Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, gpu);
  return cudaSuccess;
}

// TensorFlow's DeepCopy calls this, which makes it the one op that tests can compute with.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind != cudaMemcpyDeviceToDevice) return cudaErrorNotSupported;
  return FromDriver(cuMemcpyDtoDAsync(reinterpret_cast<CUdeviceptr>(to),
                                      reinterpret_cast<CUdeviceptr>(from), size, stream));
}

cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  const Call call;
  return Setting("skip_other_kernels") ? cudaSuccess : cudaErrorNotSupported;
}

// NVML, whose calls return 0 for success.

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
const char* nvmlErrorString(int) { return "the mock driver cannot do this"; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  std::snprintf(text, size, "575.0.0");
  return 0;
}

// cuDNN. The property is a part of its version, of which 0 is the major one.

int cudnnGetProperty(int property, int* value) {
  *value = property == 0 ? 9 : 99;
  return 0;
}
}

}  // namespace tfplasma::mock
