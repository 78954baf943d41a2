// The mock's device memory and page-locked memory. The caller holds the mutex.

#ifndef TFPLASMA_CC_CUDA_MOCK_MEMORY_H_
#define TFPLASMA_CC_CUDA_MOCK_MEMORY_H_

#include <cstddef>

#include "cc/cuda/mock/machine.h"

namespace tfplasma::mock {

// Returns where the host can reach these bytes of a GPU's memory, or null if any is not allocated
// on that GPU. kNoGpu stands for any.
char* DeviceBytes(CUdeviceptr address, size_t size, int gpu);

// What a range of the host's memory is to one GPU.
struct HostRange {
  enum Kind { kPageable, kPartlyLocked, kAllocated, kRegistered } kind;
  bool writable;
  uint64_t serial;  // It tells a page lock from a later one at the same address.
};

HostRange DescribeHost(const void* address, size_t size, int gpu);

}  // namespace tfplasma::mock

#endif  // TFPLASMA_CC_CUDA_MOCK_MEMORY_H_
