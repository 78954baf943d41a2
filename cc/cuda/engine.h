#ifndef TFPLASMA_CC_CUDA_ENGINE_H_
#define TFPLASMA_CC_CUDA_ENGINE_H_

#include <atomic>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cc/cuda/copy_stream.h"

namespace tfplasma::cuda {

// Moves bytes between stores' files and one device, on a stream for each direction. An upload goes
// to the device, and a download to the host. It is thread-safe. A forked child must not use it,
// because it must not use CUDA.
class Engine {
 public:
  // Returns a new engine, which both arguments must outlive. It fails if it cannot make its streams
  // or its thread.
  static Result<std::unique_ptr<Engine>> Start(Device& device, Registry& registry);
  // Waits for the transfers that have not finished.
  ~Engine();

  // Enqueues the copies, and waits for the device only if it runs out of bounce buffers. Whether or
  // not it fails, later work on the compute stream runs after those copies. It returns the device's
  // error, or kCancelled if the transfer is interrupted.
  Status Upload(const Transfer& transfer);

  // Enqueues the copies as Upload does, but makes nothing wait for them. It returns the event that
  // follows them, for Await or WaitFor.
  Result<Resource> StartUpload(const Transfer& transfer);

  // Returns once the bytes are on the device, and never makes the compute stream wait. It fails as
  // Download does.
  Status UploadAndWait(const Transfer& transfer);

  // Returns once the bytes are in the host's memory, and fails as Upload does. After a failure the
  // device may still be writing them, and the engine keeps the transfer's owner until it has ended.
  Status Download(const Transfer& transfer);

  // Returns an event for Transfer::after, which follows the work that is now on the stream.
  Result<Resource> Record(Stream compute) { return device_.Record(compute); }
  // Makes the stream's later work wait for the event.
  Status Await(Stream compute, const Resource& event) { return device_.Await(compute, event); }
  // Makes the caller wait for the event, as PollEvent does.
  Status WaitFor(const Resource& event, Polling polling, const std::function<bool()>& interrupted) {
    return PollEvent(device_, event, interrupted, polling);
  }

  // A framework that hides its compute stream can make this one wait for its work instead.
  Stream upload_stream() const { return up_.stream(); }

  // Drops the owners of all transfers that have finished. A background thread also does so.
  void Sweep();

 private:
  // A transfer that the device is still working on, and what must stay alive until it ends.
  struct PendingTransfer {
    CopyStream* copy_stream;
    Resource finished;  // The event that follows its last copy.
    std::shared_ptr<const void> owner;
    std::vector<Resource> registrations;
  };

  Engine(Device& device, Registry& registry, Resource up, Resource down);

  // Enqueues a transfer, and then calls `follow` with the event that comes after it.
  Status Run(CopyStream& copy_stream, const Transfer& transfer,
             const std::function<Status(const Resource&)>& follow);
  Status RunAndWait(CopyStream& copy_stream, const Transfer& transfer);
  bool HasFinished(const PendingTransfer& pending);
  void SweepUntilStopped();

  Device& device_;
  Registry& registry_;
  std::atomic<bool> can_pack_{true};
  CopyStream up_, down_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<PendingTransfer> pending_;
  bool stopping_ = false;
  std::thread sweeper_;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_ENGINE_H_
