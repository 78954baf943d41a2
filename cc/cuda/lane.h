#ifndef TFPLASMA_CC_CUDA_LANE_H_
#define TFPLASMA_CC_CUDA_LANE_H_

#include <array>
#include <functional>
#include <mutex>
#include <vector>

#include "cc/cuda/device.h"
#include "cc/cuda/plan.h"
#include "cc/cuda/registry.h"

namespace tfplasma::cuda {

struct Transfer {
  File file;
  // A download may overwrite up to kWidestGap host bytes between one segment and the next.
  std::vector<Segment> segments;
  // Where the device's side of the segments is computed and used.
  Stream compute = nullptr;
  // It is kept until the device has finished with the segments, however the transfer ends.
  std::shared_ptr<const void> owner;
  // If set, and true, it ends the host's waits.
  std::function<bool()> interrupted;
};

// Polls, since a thread that waits inside CUDA cannot be interrupted.
Status PollEvent(Device& device, const Resource& event, const std::function<bool()>& interrupted);

// One direction of one device: a stream, and the buffers that its order lets transfers share.
class Lane {
 public:
  Lane(Device& device, Registry& registry, Direction direction, Resource stream)
      : device_(device), registry_(registry), direction_(direction), stream_(std::move(stream)) {}

  Stream stream() const { return stream_.get(); }

  // Enqueues the copies, behind all that the compute stream has been given, and adds the
  // registrations that they use to `used`. Some may be enqueued even if it fails.
  Status Enqueue(const Transfer& transfer, std::vector<Resource>& used);

 private:
  static constexpr size_t kBounceSize = 4 << 20;

  struct Bounce {
    Resource memory;
    Resource vacated;   // The event after which the device has finished with it.
    Segment awaited{};  // Where a download's bytes must then go.
  };

  // These need mutex_.
  Status EnqueueSteps(const Transfer& transfer, std::vector<Resource>& used);
  Status EnqueueRun(const Transfer& transfer, Segment run, std::vector<Resource>& used);
  Status EnqueueLaunches(const Step& step);
  Status EnqueueThroughBounces(const Transfer& transfer, Segment run);
  Status Vacate(const Transfer& transfer, Bounce& bounce);
  bool HasPack();

  Device& device_;
  Registry& registry_;
  const Direction direction_;
  const Resource stream_;

  std::mutex mutex_;
  Resource pack_;
  std::array<Bounce, 4> bounces_;
  size_t bounces_used_ = 0;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_LANE_H_
