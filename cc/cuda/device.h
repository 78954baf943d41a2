// The calls that transfers make on a GPU. Each stands for one of CUDA's, and has the same meaning.

#ifndef TFPLASMA_CC_CUDA_DEVICE_H_
#define TFPLASMA_CC_CUDA_DEVICE_H_

#include <cstddef>
#include <memory>

#include "cc/client/status.h"
#include "cc/cuda/moves.h"

namespace tfplasma::cuda {

// A CUstream, which is also a cudaStream_t.
using Stream = void*;
// A registration, allocation, stream or event. It is freed when its last copy is destroyed.
using Resource = std::shared_ptr<void>;

// A GPU. It is thread-safe, and must outlive its resources. Each call returns CUDA's error as a
// Status.
class Device {
 public:
  virtual ~Device() = default;

  // Returns whether Register can take memory that is not writable.
  virtual bool RegistersReadOnly() const = 0;
  // Page-locks `size` bytes that are already mapped, so that any device can copy them directly.
  virtual Result<Resource> Register(char* memory, size_t size, bool writable) = 0;
  // Allocates page-locked host memory.
  virtual Result<Resource> AllocatePageLocked(size_t size) = 0;
  // Allocates device memory.
  virtual Result<Resource> Allocate(size_t size) = 0;
  virtual Result<Resource> NewStream() = 0;

  // The next four calls add work to a stream, and return without waiting for it.

  // Copies `size` bytes. `host` must lie within one registration or one page-locked allocation.
  virtual Status Copy(Direction direction, char* device, char* host, size_t size,
                      Stream stream) = 0;
  // Runs the packing kernel. For an upload it copies small tensors out of `packed`, which is device
  // memory, and for a download into it.
  virtual Status PackOrUnpack(Direction direction, const Moves& moves, char* packed,
                              Stream stream) = 0;
  // Returns an event that happens once the work now on the stream has finished.
  virtual Result<Resource> Record(Stream stream) = 0;
  // Makes the stream's later work wait for the event.
  virtual Status Await(Stream stream, const Resource& event) = 0;

  virtual Result<bool> HasHappened(const Resource& event) = 0;
  // Blocks the calling thread until the stream is idle, so it is used only after an error.
  virtual Status Synchronize(Stream stream) = 0;
};

// Returns how many GPUs this process may use. It fails if the driver is missing, or finds none.
Result<int> CountGpus();

// Opens the GPU with that CUDA number. It returns kUnavailable if that GPU or the driver is
// missing.
Result<std::unique_ptr<Device>> OpenGpu(int ordinal);

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_DEVICE_H_
