// The parts of CUDA's runtime that the frameworks need to allocate and copy, over the mock driver.
// NVIDIA's own runtime cannot run on the mock, because it uses calls that are not documented.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstring>

#include "cc/cuda/mock/memory.h"

namespace tfplasma::mock {
namespace {

// The runtime's errors have the driver's numbers.
cudaError_t FromDriver(CUresult result) { return static_cast<cudaError_t>(result); }

// Calls the driver on the thread's device, which is the first until another is set.
template <typename... Parameters, typename... Arguments>
cudaError_t OnDevice(CUresult (*function)(Parameters...), Arguments... arguments) {
  if (CurrentGpu() == kNoGpu) cudaSetDevice(0);
  return FromDriver(function(arguments...));
}

int Attribute(CUdevice_attribute attribute, int gpu) {
  int value = 0;
  cuDeviceGetAttribute(&value, attribute, gpu);
  return value;
}

}  // namespace

extern "C" {

cudaError_t cudaRuntimeGetVersion(int* version) { return FromDriver(cuDriverGetVersion(version)); }
cudaError_t cudaDriverGetVersion(int* version) { return FromDriver(cuDriverGetVersion(version)); }
cudaError_t cudaGetDeviceCount(int* count) { return FromDriver(cuDeviceGetCount(count)); }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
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

// A copy within a device is the one op that tests can compute with.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const auto target = reinterpret_cast<CUdeviceptr>(to),
             source = reinterpret_cast<CUdeviceptr>(from);
  switch (kind) {
    case cudaMemcpyHostToDevice:
      return OnDevice(cuMemcpyHtoDAsync, target, from, size, stream);
    case cudaMemcpyDeviceToHost:
      return OnDevice(cuMemcpyDtoHAsync, to, source, size, stream);
    case cudaMemcpyDeviceToDevice:
      return OnDevice(cuMemcpyDtoDAsync, target, source, size, stream);
    default:
      return cudaErrorNotSupported;
  }
}

cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  const Call call;
  return Setting("skip_other_kernels") ? cudaSuccess : cudaErrorNotSupported;
}

// A framework's own kernels are registered, and never run.
void* __cudaRegisterFatBinary(void* image) { return image; }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterFunction() {}
void __cudaRegisterVar() {}
cudaError_t cudaProfilerStart() { return cudaErrorNotSupported; }
cudaError_t cudaProfilerStop() { return cudaErrorNotSupported; }

// PyTorch calls this only to explain that memory has run out.
cudaError_t cudaGetDriverEntryPointByVersion(const char*, void**, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*) {
  return cudaErrorNotSupported;
}

cudaError_t cudaMalloc(void** memory, size_t size) {
  return OnDevice(cuMemAlloc, reinterpret_cast<CUdeviceptr*>(memory), size);
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return OnDevice(cuMemGetInfo, free, total);
}
cudaError_t cudaHostAlloc(void** memory, size_t size, unsigned) {
  return OnDevice(cuMemHostAlloc, memory, size, CU_MEMHOSTALLOC_PORTABLE);
}
cudaError_t cudaFreeHost(void* memory) { return OnDevice(cuMemFreeHost, memory); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  const Call call;
  const bool is_pageable = DescribeHost(address, 1, CurrentGpu()).kind == HostRange::kPageable;
  *attributes = {};
  attributes->type = is_pageable ? cudaMemoryTypeUnregistered : cudaMemoryTypeHost;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return OnDevice(cuStreamCreate, stream, flags);
}
cudaError_t cudaStreamQuery(cudaStream_t stream) { return OnDevice(cuStreamQuery, stream); }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return OnDevice(cuStreamSynchronize, stream);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return OnDevice(cuStreamWaitEvent, stream, event, flags);
}
cudaError_t cudaDeviceSynchronize() { return OnDevice(cuCtxSynchronize); }

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode*) { return cudaSuccess; }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return OnDevice(cuEventCreate, event, flags);
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return OnDevice(cuEventRecord, event, stream);
}
cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}
cudaError_t cudaEventQuery(cudaEvent_t event) { return OnDevice(cuEventQuery, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return OnDevice(cuEventSynchronize, event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return OnDevice(cuEventDestroy, event); }

// PyTorch is built for CUDA 13, which calls this name and has a shorter struct with the same start.
#undef cudaGetDeviceProperties
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int gpu) {
  cudaDeviceProp whole;
  cudaGetDeviceProperties_v2(&whole, gpu);
  std::memcpy(properties, &whole, offsetof(cudaDeviceProp, textureAlignment));
  return cudaSuccess;
}
}

}  // namespace tfplasma::mock
