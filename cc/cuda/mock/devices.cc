// The mock's GPUs, their contexts, and the words for its errors.

#include <cstdio>

#include "cc/cuda/mock/machine.h"

namespace tfplasma::mock {
namespace {

// A GPU's primary context is the address of its place here. There are no other contexts.
char contexts[kMostGpus];

// The contexts that this thread has pushed. The last is the current one, and may be null. It is a
// plain array, because threads still call the driver while their objects are being destroyed.
constexpr int kDeepestStack = 16;
thread_local CUcontext stack[kDeepestStack];
thread_local int top = 0;

bool Exists(CUdevice gpu) { return gpu >= 0 && gpu < Setting("gpus") && gpu < kMostGpus; }

int AttributeOf(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return Setting("capability") / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return Setting("capability") % 10;
    case CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED:
      return Setting("registers_read_only");
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      return 1;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:  // TensorFlow ignores a GPU with under eight.
      return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return 1024;
    default:
      return 0;
  }
}

const char* NameOf(CUresult error) {
#define MOCK_NAME(name) \
  case name:            \
    return #name;
  switch (error) {
    MOCK_NAME(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
    MOCK_NAME(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
    MOCK_NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
    MOCK_NAME(CUDA_ERROR_INVALID_CONTEXT)
    MOCK_NAME(CUDA_ERROR_INVALID_DEVICE)
    MOCK_NAME(CUDA_ERROR_INVALID_HANDLE)
    MOCK_NAME(CUDA_ERROR_INVALID_IMAGE)
    MOCK_NAME(CUDA_ERROR_INVALID_VALUE)
    MOCK_NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    MOCK_NAME(CUDA_ERROR_NOT_FOUND)
    MOCK_NAME(CUDA_ERROR_NOT_SUPPORTED)
    MOCK_NAME(CUDA_ERROR_NO_BINARY_FOR_GPU)
    MOCK_NAME(CUDA_ERROR_NO_DEVICE)
    MOCK_NAME(CUDA_ERROR_OPERATING_SYSTEM)
    MOCK_NAME(CUDA_ERROR_OUT_OF_MEMORY)
    default:
      return "CUDA_ERROR_UNKNOWN";
  }
}

}  // namespace

int CurrentGpu() {
  return stack[top] == nullptr ? kNoGpu : reinterpret_cast<char*>(stack[top]) - contexts;
}

extern "C" {

CUresult cuInit(unsigned) {
  const Call call;
  return Exists(0) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = kVersion;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = NameOf(error);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult, const char** text) {
  *text = "from the mock driver";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  const Call call;
  *count = Setting("gpus");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* gpu, int ordinal) {
  const Call call;
  *gpu = ordinal;
  return Exists(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "tfplasma's mock");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice gpu) {
  std::snprintf(id, size, "ffff:%02x:00.0", gpu);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice gpu) {
  const Call call;
  *value = AttributeOf(attribute);
  return Exists(gpu) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) {
  *can = 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice gpu) {
  const Call call;
  if (!Exists(gpu)) return CUDA_ERROR_INVALID_DEVICE;
  *context = reinterpret_cast<CUcontext>(&contexts[gpu]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxSetFlags(CUdevice, unsigned) { return CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  *flags = 0;
  *active = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = stack[top];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* gpu) {
  *gpu = CurrentGpu();
  return *gpu == kNoGpu ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  stack[top] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  const Call call;
  if (context == nullptr || top + 1 == kDeepestStack) {
    return Violation(CUDA_ERROR_INVALID_CONTEXT, "a pushed context is null, or was never popped");
  }
  stack[++top] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  const Call call;
  if (top == 0) return Violation(CUDA_ERROR_INVALID_CONTEXT, "a popped context was not pushed");
  if (context != nullptr) *context = stack[top];
  --top;
  return CUDA_SUCCESS;
}
}

}  // namespace tfplasma::mock
