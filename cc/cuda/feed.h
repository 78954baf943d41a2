#ifndef TFPLASMA_CC_CUDA_FEED_H_
#define TFPLASMA_CC_CUDA_FEED_H_

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "cc/cuda/objects.h"

namespace tfplasma::cuda {

// Some of a framework's device memory, which lasts as long as its owner.
struct DeviceMemory {
  std::shared_ptr<void> owner;  // It is null if there is no memory.
  char* data = nullptr;
  size_t size = 0;
};

// Uploads one reader's elements while the GPU is still running the step before. It is thread-safe.
//
// A framework's allocator hands out memory that work on the compute stream is still using, so an
// upload must wait for all the work that was enqueued before its memory was allocated. To overlap
// with a step, that memory must be allocated before the step is enqueued. A reader that may read
// one element ahead does so, and calls Start. Any other calls Deliver, which sets memory aside.
class Feed {
 public:
  // The bytes of one tensor, in order.
  using Pieces = std::vector<std::string_view>;
  // Allocates from the framework. If the memory `is_optional`, it should fail at once and quietly.
  using Allocate = std::function<DeviceMemory(size_t size, bool is_optional)>;

  explicit Feed(Engine& engine) : engine_(engine) {}

  Engine& engine() const { return engine_; }

  // Enqueues copies of the segments after the work that is now on `compute`, and returns the event
  // that follows them. It first waits until at most one earlier upload is unfinished, so a reader
  // that runs ahead of its GPU holds few elements. `object` is as for Upload, and may be null.
  // `destination` is kept until the device has finished. It fails as Engine::Upload does.
  Result<Resource> Start(Stream compute, std::shared_ptr<const Buffer> object,
                         std::vector<Segment> segments, std::shared_ptr<const void> destination,
                         const Wait& wait);

  // Returns memory that starts with the bytes of each of `tensors`, which lie in `taken` or outside
  // the store. The caller's thread waits for the upload, so the compute stream never does. It then
  // sets memory aside for the next element, but takes no element, so a reader that is dropped loses
  // nothing. It fails as Engine::UploadAndWait does, and with kResourceExhausted.
  Result<std::vector<DeviceMemory>> Deliver(Stream compute, const internal::Taken& taken,
                                            const std::vector<Pieces>& tensors,
                                            const Allocate& allocate, const Wait& wait);

 private:
  // The memory that was set aside for the next element.
  struct Room {
    std::vector<DeviceMemory> tensors;
    Resource free;  // The event after which no other work uses it.
  };

  // Sets aside room for an element as large as any so far, if the GPU has that much.
  void SetAside(Stream compute, const std::vector<size_t>& sizes, const Allocate& allocate);

  Engine& engine_;

  std::mutex mutex_;
  std::deque<Resource> started_;  // The events of the newest uploads from Start.
  Room room_;
  std::vector<size_t> most_bytes_;  // For each tensor.
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_FEED_H_
