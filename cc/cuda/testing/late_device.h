#ifndef TFPLASMA_CC_CUDA_TESTING_LATE_DEVICE_H_
#define TFPLASMA_CC_CUDA_TESTING_LATE_DEVICE_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "cc/cuda/device.h"

namespace tfplasma::cuda {

// A device with no GPU, which is as awkward as CUDA allows: a thread runs the streams' work late,
// and in any order that their events permit. Its memory is the host's.
//
// Work on memory that is not pinned or allocated when it runs loses the device, as on a GPU.
class LateDevice final : public Device {
 public:
  struct Counts {
    int calls = 0, registrations = 0, copies = 0, launches = 0, synchronizations = 0;
  };

  // With `foreign_memory`, any address may be the device's.
  explicit LateDevice(bool foreign_memory = false);
  ~LateDevice() override;

  // While it is paused, no work runs.
  void Pause(bool paused);
  // Refuses registration, for one direction.
  void Refuse(Direction direction);
  // Makes one call fail: the next if `calls` is 0.
  void FailAfter(int calls);
  // Drops all work, and makes all calls fail from now on.
  void Lose();
  // Waits for the stream without counting as a call.
  void Drain(Stream stream);
  // Says why it is lost, if it is.
  Status health();
  Counts counts();

  Result<Resource> Register(char* memory, size_t size, bool writable) override;
  Result<Resource> AllocatePinned(size_t size) override;
  Result<Resource> Allocate(size_t size) override;
  Result<Resource> NewStream() override;
  Status Copy(Direction direction, char* device, char* host, size_t size, Stream stream) override;
  Status Shuffle(Direction direction, const Moves& moves, char* packed, Stream stream) override;
  Result<Resource> Record(Stream stream) override;
  Status Await(Stream stream, const Resource& event) override;
  Result<bool> HasHappened(const Resource& event) override;
  Status Synchronize(Stream stream) override;

 private:
  struct Work {
    std::function<void()> run;
    std::shared_ptr<bool> after;  // An event, if any.
  };
  using Queue = std::deque<Work>;

  // These need mutex_.
  Status Admit(const char* call);
  Status Enqueue(const char* call, Stream stream, Work work);
  bool Require(bool holds, const char* otherwise);
  bool IsDevices(const char* memory, size_t size);

  void RunWork();

  const bool foreign_memory_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Queue> queues_;
  std::map<const char*, size_t> allocations_;
  std::mt19937 random_{1};
  Counts counts_;
  Status health_;
  int failing_call_ = -1;
  bool refuses_[2] = {};  // By whether the memory is writable.
  bool paused_ = false;
  bool stopping_ = false;
  std::thread worker_;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_TESTING_LATE_DEVICE_H_
