// CUDA's driver, which is looked up at run time so that the library loads where there is none.
//
// The driver is called directly, and not through CUDA's runtime. A second runtime beside
// TensorFlow's would bring its own demands on the driver's version, and its own current device.

#ifndef TFPLASMA_CC_CUDA_DRIVER_H_
#define TFPLASMA_CC_CUDA_DRIVER_H_

#include <cuda.h>

#include "cc/client/status.h"

// cuda.h defines some of these names as macros that add a version, as in cuMemAlloc_v2.
#define TFPLASMA_FOR_EACH_DRIVER_CALL(DO) \
  DO(cuCtxPopCurrent)                     \
  DO(cuCtxPushCurrent)                    \
  DO(cuDeviceGet)                         \
  DO(cuDeviceGetAttribute)                \
  DO(cuDevicePrimaryCtxRelease)           \
  DO(cuDevicePrimaryCtxRetain)            \
  DO(cuEventCreate)                       \
  DO(cuEventDestroy)                      \
  DO(cuEventQuery)                        \
  DO(cuEventRecord)                       \
  DO(cuGetErrorName)                      \
  DO(cuGetErrorString)                    \
  DO(cuInit)                              \
  DO(cuLaunchKernel)                      \
  DO(cuMemAlloc)                          \
  DO(cuMemFree)                           \
  DO(cuMemFreeHost)                       \
  DO(cuMemHostAlloc)                      \
  DO(cuMemHostRegister)                   \
  DO(cuMemHostUnregister)                 \
  DO(cuMemcpyDtoHAsync)                   \
  DO(cuMemcpyHtoDAsync)                   \
  DO(cuModuleGetFunction)                 \
  DO(cuModuleLoadData)                    \
  DO(cuModuleUnload)                      \
  DO(cuStreamCreate)                      \
  DO(cuStreamDestroy)                     \
  DO(cuStreamSynchronize)                 \
  DO(cuStreamWaitEvent)

namespace tfplasma::cuda {

struct Driver {
  // Loads and starts the driver once. It fails if there is none, or if it finds no GPU.
  static Result<const Driver*> Get();

  // Returns the outcome of the function named `call`, with CUDA's words for an error.
  Status ToStatus(const char* call, CUresult result) const;

#define TFPLASMA_DECLARE(name) decltype(&::name) name = nullptr;
  TFPLASMA_FOR_EACH_DRIVER_CALL(TFPLASMA_DECLARE)
#undef TFPLASMA_DECLARE
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_DRIVER_H_
