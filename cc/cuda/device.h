// What the transfers need of a GPU. Each call is one of CUDA's, and has its meaning.

#ifndef TFPLASMA_CC_CUDA_DEVICE_H_
#define TFPLASMA_CC_CUDA_DEVICE_H_

#include <cstddef>
#include <memory>

#include "cc/client/status.h"
#include "cc/cuda/moves.h"

namespace tfplasma::cuda {

// A cudaStream_t.
using Stream = void*;
// Ends a registration, or frees an allocation, a stream or an event, with its last copy.
using Resource = std::shared_ptr<void>;

// It is thread-safe, and outlives its resources.
class Device {
 public:
  virtual ~Device() = default;

  // Pins mapped pages, for all devices.
  virtual Result<Resource> Register(char* memory, size_t size, bool writable) = 0;
  virtual Result<Resource> AllocatePinned(size_t size) = 0;
  virtual Result<Resource> Allocate(size_t size) = 0;
  virtual Result<Resource> NewStream() = 0;

  // These only enqueue. `host` must lie in one registration or one pinned allocation.
  virtual Status Copy(Direction direction, char* device, char* host, size_t size,
                      Stream stream) = 0;
  // Unpacks `packed`, which is device memory, for an upload, and packs it for a download.
  virtual Status Shuffle(Direction direction, const Moves& moves, char* packed, Stream stream) = 0;
  // Returns an event that follows all that the stream has been given.
  virtual Result<Resource> Record(Stream stream) = 0;
  virtual Status Await(Stream stream, const Resource& event) = 0;

  virtual Result<bool> HasHappened(const Resource& event) = 0;
  // Blocks the host, so it is only for after an error.
  virtual Status Synchronize(Stream stream) = 0;
};

// Opens the GPU of that ordinal. It fails, and nothing more, where there is no driver.
Result<std::unique_ptr<Device>> OpenGpu(int ordinal);

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_DEVICE_H_
