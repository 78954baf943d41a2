#ifndef TFPLASMA_CC_CUDA_ENGINE_H_
#define TFPLASMA_CC_CUDA_ENGINE_H_

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cc/cuda/lane.h"

namespace tfplasma::cuda {

// Moves bytes between files and one device, on a stream for each direction. It is thread-safe.
// A forked child must not use it, as it must not use CUDA.
class Engine {
 public:
  // Both arguments must outlive it.
  static Result<std::unique_ptr<Engine>> Start(Device& device, Registry& registry);
  // Waits for the transfers that are in flight.
  ~Engine();

  // Returns without waiting for the device, unless it runs out of bounce buffers. Whether or not
  // it fails, what the compute stream is given from then on follows its copies.
  Status Upload(const Transfer& transfer);

  // Returns once the bytes are in the host's memory. If it fails, the device may still be writing
  // them for as long as the transfer's owner is kept.
  Status Download(const Transfer& transfer);

  // Lets go of the owners of all transfers that have finished. A thread does so too, soon.
  void Sweep();

 private:
  struct Flight {
    Lane* lane;
    Resource landed;  // An event.
    std::shared_ptr<const void> owner;
    std::vector<Resource> registrations;
  };

  Engine(Device& device, Registry& registry, Resource up, Resource down);

  // Enqueues a transfer, and then calls `follow` with the event that comes after it.
  Status Run(Lane& lane, const Transfer& transfer,
             const std::function<Status(const Resource&)>& follow);
  bool HasLanded(const Flight& flight);
  void SweepUntilStopped();

  Device& device_;
  Registry& registry_;
  Lane up_, down_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Flight> flights_;
  bool stopping_ = false;
  std::thread sweeper_;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_ENGINE_H_
