// CUDA's driver, which is looked up at run time so that the library loads where there is none.
//
// The driver is called directly, and not through CUDA's runtime. A second runtime beside the
// framework's would bring its own demands on the driver's version, and its own current device.
//
// The calls are declared here so that a build needs no toolkit. driver_test.cc checks each
// declaration and constant against the toolkit's header.

#ifndef TFPLASMA_CC_CUDA_DRIVER_H_
#define TFPLASMA_CC_CUDA_DRIVER_H_

#include <cstddef>

#include "cc/client/status.h"

namespace tfplasma::cuda {

using Handle = void*;  // A context, stream, event, module or kernel.
using DeviceAddress = unsigned long long;

inline constexpr int kSuccess = 0, kOutOfMemory = 2, kNotReady = 600;
inline constexpr int kReadOnlyRegistrationAttribute = 113;
inline constexpr unsigned kRegisterPortable = 1, kRegisterReadOnly = 8;
inline constexpr unsigned kNonBlockingStream = 1, kEventWithoutTiming = 2;

// Each call's name without "cu", the version that its symbol ends with, and its parameters.
#define TFPLASMA_FOR_EACH_DRIVER_CALL(DO)                                                  \
  DO(CtxPopCurrent, "_v2", Handle*)                                                        \
  DO(CtxPushCurrent, "_v2", Handle)                                                        \
  DO(DeviceGet, "", int*, int)                                                             \
  DO(DeviceGetAttribute, "", int*, int, int)                                               \
  DO(DeviceGetCount, "", int*)                                                             \
  DO(DevicePrimaryCtxRelease, "_v2", int)                                                  \
  DO(DevicePrimaryCtxRetain, "", Handle*, int)                                             \
  DO(EventCreate, "", Handle*, unsigned)                                                   \
  DO(EventDestroy, "_v2", Handle)                                                          \
  DO(EventQuery, "", Handle)                                                               \
  DO(EventRecord, "", Handle, Handle)                                                      \
  DO(GetErrorName, "", int, const char**)                                                  \
  DO(GetErrorString, "", int, const char**)                                                \
  DO(Init, "", unsigned)                                                                   \
  DO(LaunchKernel, "", Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
     unsigned, Handle, void**, void**)                                                     \
  DO(MemAlloc, "_v2", DeviceAddress*, size_t)                                              \
  DO(MemFree, "_v2", DeviceAddress)                                                        \
  DO(MemFreeHost, "", void*)                                                               \
  DO(MemHostAlloc, "", void**, size_t, unsigned)                                           \
  DO(MemHostRegister, "_v2", void*, size_t, unsigned)                                      \
  DO(MemHostUnregister, "", void*)                                                         \
  DO(MemcpyDtoHAsync, "_v2", void*, DeviceAddress, size_t, Handle)                         \
  DO(MemcpyHtoDAsync, "_v2", DeviceAddress, const void*, size_t, Handle)                   \
  DO(ModuleGetFunction, "", Handle*, Handle, const char*)                                  \
  DO(ModuleLoadData, "", Handle*, const void*)                                             \
  DO(ModuleUnload, "", Handle)                                                             \
  DO(StreamCreate, "", Handle*, unsigned)                                                  \
  DO(StreamDestroy, "_v2", Handle)                                                         \
  DO(StreamSynchronize, "", Handle)                                                        \
  DO(StreamWaitEvent, "", Handle, Handle, unsigned)

struct Driver {
  // Loads and starts the driver once. It fails if there is none, or if it finds no GPU.
  static Result<const Driver*> Get();

  // Returns the outcome of the function named `call`, with CUDA's words for an error.
  Status ToStatus(const char* call, int result) const;

#define TFPLASMA_DECLARE(name, version, ...) int (*name)(__VA_ARGS__) = nullptr;
  TFPLASMA_FOR_EACH_DRIVER_CALL(TFPLASMA_DECLARE)
#undef TFPLASMA_DECLARE
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_DRIVER_H_
