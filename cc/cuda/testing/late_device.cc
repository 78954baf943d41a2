#include "cc/cuda/testing/late_device.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <string>

namespace tfplasma::cuda {
namespace {

template <typename Ranges>
bool Within(const Ranges& ranges, const char* memory, size_t size) {
  auto range = ranges.upper_bound(memory);
  return range != ranges.begin() && (--range, memory + size <= range->first + range->second);
}

// What is pinned, for all devices.
class Pins {
 public:
  Resource Add(char* memory, size_t size, bool writable, Resource allocation) {
    const std::lock_guard lock(mutex_);
    readable_[memory] = size;
    if (writable) writable_[memory] = size;
    return Resource(memory, [this, allocation = std::move(allocation)](char* pinned) {
      const std::lock_guard ending(mutex_);
      readable_.erase(pinned);
      writable_.erase(pinned);
    });
  }

  bool Allow(Direction direction, const char* memory, size_t size) {
    const std::lock_guard lock(mutex_);
    return Within(direction == Direction::kUpload ? readable_ : writable_, memory, size);
  }

 private:
  std::mutex mutex_;
  std::map<const char*, size_t> readable_, writable_;
};

Pins& pins = *new Pins;

// Aligned as CUDA's are, and not zeros.
char* AllocateBytes(size_t size) {
  void* memory = nullptr;
  if (posix_memalign(&memory, 256, size) != 0) throw std::bad_alloc();
  return static_cast<char*>(std::memset(memory, 0xAB, size));
}

}  // namespace

LateDevice::LateDevice(bool foreign_memory)
    : foreign_memory_(foreign_memory), worker_([this] { RunWork(); }) {}

LateDevice::~LateDevice() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  worker_.join();
}

void LateDevice::Pause(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_ = paused;
  changed_.notify_all();
}

void LateDevice::Refuse(Direction direction) {
  const std::lock_guard lock(mutex_);
  refuses_[direction == Direction::kDownload] = true;
}

void LateDevice::FailAfter(int calls) {
  const std::lock_guard lock(mutex_);
  failing_call_ = counts_.calls + calls;
}

void LateDevice::Lose() {
  const std::lock_guard lock(mutex_);
  Require(false, "it fell off the bus");
}

void LateDevice::Drain(Stream stream) {
  std::unique_lock lock(mutex_);
  const auto reached = std::make_shared<bool>(false);
  static_cast<Queue*>(stream)->push_back({[reached] { *reached = true; }, nullptr});
  changed_.notify_all();
  changed_.wait(lock, [&] { return *reached || !health_.ok(); });
}

Status LateDevice::health() {
  const std::lock_guard lock(mutex_);
  return health_;
}

LateDevice::Counts LateDevice::counts() {
  const std::lock_guard lock(mutex_);
  return counts_;
}

Result<Resource> LateDevice::Register(char* memory, size_t size, bool writable) {
  {
    const std::lock_guard lock(mutex_);
    TFPLASMA_RETURN_IF_ERROR(Admit("Register"));
    ++counts_.registrations;
    if (refuses_[writable]) return Status(Code::kUnimplemented, "registration is refused");
  }
  // Pinning faults the pages in, with the access that it asks for.
  if (madvise(memory, size, writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) != 0) {
    return Status(Code::kInternal, "the memory cannot be pinned");
  }
  return pins.Add(memory, size, writable, nullptr);
}

Result<Resource> LateDevice::AllocatePinned(size_t size) {
  const std::lock_guard lock(mutex_);
  TFPLASMA_RETURN_IF_ERROR(Admit("AllocatePinned"));
  char* const memory = AllocateBytes(size);
  return pins.Add(memory, size, true, Resource(memory, std::free));
}

Result<Resource> LateDevice::Allocate(size_t size) {
  const std::lock_guard lock(mutex_);
  TFPLASMA_RETURN_IF_ERROR(Admit("Allocate"));
  char* const memory = AllocateBytes(size);
  allocations_[memory] = size;
  return Resource(memory, [this](char* allocated) {
    const std::lock_guard freeing(mutex_);
    allocations_.erase(allocated);
    std::free(allocated);
  });
}

Result<Resource> LateDevice::NewStream() {
  const std::lock_guard lock(mutex_);
  TFPLASMA_RETURN_IF_ERROR(Admit("NewStream"));
  return Resource(&queues_.emplace_back(), [](Queue*) {});
}

Status LateDevice::Copy(Direction direction, char* device, char* host, size_t size, Stream stream) {
  const auto run = [=] {
    if (Require(pins.Allow(direction, host, size), "a copy's host side is not pinned") &&
        IsDevices(device, size)) {
      const bool up = direction == Direction::kUpload;
      std::memcpy(up ? device : host, up ? host : device, size);
    }
  };
  const std::lock_guard lock(mutex_);
  ++counts_.copies;
  return Enqueue("Copy", stream, {run, nullptr});
}

Status LateDevice::Shuffle(Direction direction, const Moves& moves, char* packed, Stream stream) {
  const auto run = [=] {
    for (uint32_t block = moves.count; block-- > 0;) {
      const Move& move = moves.items[block];
      if (!IsDevices(move.device, move.size) || !IsDevices(packed + move.offset, move.size)) return;
      for (uint32_t thread = kThreadsPerMove; thread-- > 0;) {
        RunMove(direction, move, packed, thread);
      }
    }
  };
  const std::lock_guard lock(mutex_);
  ++counts_.launches;
  return Enqueue("Shuffle", stream, {run, nullptr});
}

Result<Resource> LateDevice::Record(Stream stream) {
  const auto happened = std::make_shared<bool>(false);
  const std::lock_guard lock(mutex_);
  TFPLASMA_RETURN_IF_ERROR(Enqueue("Record", stream, {[happened] { *happened = true; }, nullptr}));
  return Resource(happened);
}

Status LateDevice::Await(Stream stream, const Resource& event) {
  const std::lock_guard lock(mutex_);
  return Enqueue("Await", stream, {[] {}, std::static_pointer_cast<bool>(event)});
}

Result<bool> LateDevice::HasHappened(const Resource& event) {
  const std::lock_guard lock(mutex_);
  if (!health_.ok()) return health_;  // It is not counted, because the number of polls varies.
  return *static_cast<bool*>(event.get());
}

Status LateDevice::Synchronize(Stream stream) {
  Drain(stream);
  const std::lock_guard lock(mutex_);
  ++counts_.synchronizations;
  return health_;
}

Status LateDevice::Admit(const char* call) {
  if (counts_.calls++ != failing_call_) return health_;
  return Status(Code::kInternal, std::string(call) + " failed, as the test asked");
}

Status LateDevice::Enqueue(const char* call, Stream stream, Work work) {
  TFPLASMA_RETURN_IF_ERROR(Admit(call));
  static_cast<Queue*>(stream)->push_back(std::move(work));
  changed_.notify_all();
  return {};
}

bool LateDevice::Require(bool holds, const char* otherwise) {
  if (!holds && health_.ok()) {
    health_ = Status(Code::kInternal, std::string("the device is lost: ") + otherwise);
    changed_.notify_all();
  }
  return holds;
}

bool LateDevice::IsDevices(const char* memory, size_t size) {
  return Require(foreign_memory_ || Within(allocations_, memory, size),
                 "work is outside its memory");
}

void LateDevice::RunWork() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    std::vector<Queue*> ready;
    for (Queue& queue : queues_) {
      if (!queue.empty() && (!queue.front().after || *queue.front().after)) ready.push_back(&queue);
    }
    if (ready.empty() || paused_ || !health_.ok()) {
      changed_.wait(lock);
    } else if (random_() % 4 == 0) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      lock.lock();
    } else {
      Queue& queue = *ready[random_() % ready.size()];
      queue.front().run();
      queue.pop_front();
      changed_.notify_all();
    }
  }
}

}  // namespace tfplasma::cuda
