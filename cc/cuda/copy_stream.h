#ifndef TFPLASMA_CC_CUDA_COPY_STREAM_H_
#define TFPLASMA_CC_CUDA_COPY_STREAM_H_

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "cc/cuda/device.h"
#include "cc/cuda/plan.h"
#include "cc/cuda/registry.h"

namespace tfplasma::cuda {

// A request to copy some tensors between a store's file and a device.
struct Transfer {
  File file;
  // A download may overwrite up to kWidestGap host bytes between one segment and the next.
  std::vector<Segment> segments;
  // The stream on which the caller computes or uses the tensors on the device.
  Stream compute = nullptr;
  // Keeps the segments' memory alive. It is kept until the device has finished, even after an
  // error.
  std::shared_ptr<const void> owner;
  // Optional. It is polled while the host waits, and cancels the transfer by returning true.
  std::function<bool()> interrupted;
  // Optional. It is told the first time that transfers fall back to a slower way.
  std::function<void(std::string_view)> warn = nullptr;
  // The event after which the compute stream no longer needs the tensors' device memory. If it is
  // null, the copies wait for all the work that is now on that stream.
  Resource after = nullptr;
};

// What enqueueing a transfer has left for the caller.
struct Enqueued {
  std::vector<Resource> registrations;  // They must last until the copies have finished.
  std::vector<std::string> warnings;
};

// An eager wait keeps a core busy for a while, so that it ends sooner. An idle one only sleeps.
enum class Polling { kEager, kIdle };

// Waits until the event has happened. It returns the device's error, or kCancelled once
// `interrupted` returns true. It polls, because a thread that waits inside CUDA cannot be woken.
Status PollEvent(Device& device, const Resource& event, const std::function<bool()>& interrupted,
                 Polling polling = Polling::kEager);

// The stream for one direction of one device, and the buffers that its transfers share. They can
// share them because the stream runs its work in order.
class CopyStream {
 public:
  // `can_pack` is shared by the device's streams. The first failure to pack clears it for good.
  CopyStream(Device& device, Registry& registry, std::atomic<bool>& can_pack, Direction direction,
             Resource stream)
      : device_(device),
        registry_(registry),
        can_pack_(can_pack),
        direction_(direction),
        stream_(std::move(stream)) {}

  Stream stream() const { return stream_.get(); }

  // Enqueues the transfer's copies. Some may be enqueued even if it fails.
  Status Enqueue(const Transfer& transfer, Enqueued& enqueued);

 private:
  static constexpr size_t kBounceSize = 4 << 20;

  // A bounce buffer is page-locked memory of our own. Bytes that cannot be registered where they
  // are pass through one.
  struct Bounce {
    Resource memory;
    Resource vacated;       // The event after which the device has finished with the buffer.
    size_t filled = 0;      // How many of its bytes are in use.
    Segment destination{};  // Where on the host a download's bytes must then be copied.
  };

  // The caller of each of these holds mutex_.
  Status EnqueueSteps(const Transfer& transfer, Enqueued& enqueued);
  Status EnqueueRun(const Transfer& transfer, Segment run, Enqueued& enqueued);
  Status EnqueuePacked(const Transfer& transfer, const Step& step, Enqueued& enqueued);
  Status EnqueueOneByOne(const Transfer& transfer, const Step& step, Enqueued& enqueued);
  Status EnqueueLaunches(const Step& step);
  Status EnqueueThroughBounces(const Transfer& transfer, Segment run);
  // Returns a buffer with room for `size` more bytes.
  Result<Bounce*> BounceFor(const Transfer& transfer, size_t size);
  // Waits until the device has finished with `bounce`, and copies out what a download left in it.
  Status Vacate(const Transfer& transfer, Bounce& bounce);
  Status AllocatePackBuffer();

  Device& device_;
  Registry& registry_;
  std::atomic<bool>& can_pack_;
  const Direction direction_;
  const Resource stream_;

  std::mutex mutex_;
  Resource pack_buffer_;  // The pack buffer of plan.h. It is null until it is first needed.
  std::array<Bounce, 4> bounces_;
  size_t bounces_used_ = 0;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_COPY_STREAM_H_
