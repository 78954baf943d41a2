#ifndef TFPLASMA_OPS_GPU_FEED_H_
#define TFPLASMA_OPS_GPU_FEED_H_

#include <mutex>
#include <vector>

#include "cc/cuda/objects.h"
#include "ops/accelerator.h"

namespace tfplasma {

// Uploads one iterator's elements while the GPU is still running the step before.
//
// TensorFlow's allocator hands out memory that work on the compute stream is still using, so an
// upload must wait for all the work that was enqueued before its memory was allocated. A feed
// therefore allocates each element's memory early, as it hands over the element before. The step
// on that one is enqueued later, and the upload need not wait for it. Only memory is set aside, and
// no element, so an iterator that is dropped loses nothing.
//
// The reader's thread waits for the upload, so the compute stream never does.
class GpuFeed final : public Accelerator::Feed {
 public:
  // `allocator` gives the GPU's memory, and `host_allocator` that of strings.
  GpuFeed(cuda::DeviceAccess gpu, tensorflow::Allocator* allocator,
          tensorflow::Allocator* host_allocator)
      : gpu_(gpu), allocator_(allocator), host_allocator_(host_allocator) {}

  absl::StatusOr<std::vector<tensorflow::Tensor>> Deliver(
      const internal::Taken& taken, bool with_keys, absl::Span<const tensorflow::DataType> types,
      const Wait& wait) override;

 private:
  // The memory that was set aside for the next element.
  struct Room {
    std::vector<tensorflow::Tensor> bytes;  // A vector of bytes for each component, or nothing.
    cuda::Resource free;                    // The event after which no other work uses them.
  };

  // Returns a tensor for the component, in `room` if it fits there. Otherwise it allocates one, and
  // clears the room's event, so that the upload waits for the whole compute stream.
  absl::StatusOr<tensorflow::Tensor> Place(size_t component, tensorflow::DataType type,
                                           const tensorflow::TensorShape& shape, Room& room);
  // Sets aside room for an element as large as any so far, if the GPU has that much.
  void SetAside(const std::vector<tensorflow::Tensor>& element);

  const cuda::DeviceAccess gpu_;
  tensorflow::Allocator* const allocator_;
  tensorflow::Allocator* const host_allocator_;

  std::mutex mutex_;  // It guards the rest, since threads may share an iterator.
  Room room_;
  std::vector<int64_t> most_bytes_;  // For each component.
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_GPU_FEED_H_
