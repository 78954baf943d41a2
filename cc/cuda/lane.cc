#include "cc/cuda/lane.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "cc/copy/copy.h"

namespace tfplasma::cuda {
namespace {

using namespace std::chrono_literals;

Status CheckInterrupted(const std::function<bool()>& interrupted) {
  if (interrupted && interrupted()) return Status(Code::kCancelled, "the transfer was cancelled");
  return {};
}

// Calls `attempt` until it gives true or an error.
template <typename Attempt>
Status Poll(const Attempt& attempt, const std::function<bool()>& interrupted) {
  // Even a short sleep overshoots by a twentieth of a 64 MiB copy.
  const auto sleep_from = std::chrono::steady_clock::now() + 3ms;
  for (;;) {
    if (Result<bool> done = attempt(); !done.ok() || *done) return done.status();
    TFPLASMA_RETURN_IF_ERROR(CheckInterrupted(interrupted));
    if (std::chrono::steady_clock::now() < sleep_from) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(50us);
    }
  }
}

char* Bytes(const Resource& memory) { return static_cast<char*>(memory.get()); }

Segment After(const Segment& run, size_t size) {
  return {run.device + size, run.host + size, run.size - size};
}

}  // namespace

Status PollEvent(Device& device, const Resource& event, const std::function<bool()>& interrupted) {
  return Poll([&] { return device.HasHappened(event); }, interrupted);
}

Status Lane::Enqueue(const Transfer& transfer, std::vector<Resource>& used) {
  std::unique_lock lock(mutex_, std::defer_lock);
  TFPLASMA_RETURN_IF_ERROR(Poll([&] { return lock.try_lock(); }, transfer.interrupted));
  Status status = EnqueueSteps(transfer, used);
  // Oldest first. After an error, what the buffers hold must never reach the host's memory.
  for (size_t i = 0; i < bounces_.size(); ++i) {
    Bounce& bounce = bounces_[(bounces_used_ + i) % bounces_.size()];
    if (status.ok() && bounce.awaited.size > 0) status = Vacate(transfer, bounce);
    bounce.awaited = {};
  }
  return status;
}

Status Lane::EnqueueSteps(const Transfer& transfer, std::vector<Resource>& used) {
  // An upload waits too: an allocator hands out memory that the compute stream is still using.
  auto computed = device_.Record(transfer.compute);
  if (!computed.ok()) return computed.status();
  TFPLASMA_RETURN_IF_ERROR(device_.Await(stream(), *computed));

  for (const Step& step : PlanSteps(transfer.segments)) {
    if (step.launches.empty()) {
      TFPLASMA_RETURN_IF_ERROR(EnqueueRun(transfer, step.run, used));
    } else if (HasPack()) {
      if (direction_ == Direction::kDownload) TFPLASMA_RETURN_IF_ERROR(EnqueueLaunches(step));
      TFPLASMA_RETURN_IF_ERROR(
          EnqueueRun(transfer, {Bytes(pack_), step.run.host, step.run.size}, used));
      if (direction_ == Direction::kUpload) TFPLASMA_RETURN_IF_ERROR(EnqueueLaunches(step));
    } else {
      for (const Moves& moves : step.launches) {
        for (const Move* move = moves.items; move < moves.items + moves.count; ++move) {
          TFPLASMA_RETURN_IF_ERROR(
              EnqueueRun(transfer, {move->device, step.run.host + move->offset, move->size}, used));
        }
      }
    }
  }
  return {};
}

// TensorFlow may have left no room for it.
bool Lane::HasPack() {
  if (pack_ == nullptr) {
    if (auto pack = device_.Allocate(kPackSize); pack.ok()) pack_ = std::move(*pack);
  }
  return pack_ != nullptr;
}

Status Lane::EnqueueLaunches(const Step& step) {
  for (const Moves& moves : step.launches) {
    TFPLASMA_RETURN_IF_ERROR(device_.Shuffle(direction_, moves, Bytes(pack_), stream()));
  }
  return {};
}

Status Lane::EnqueueRun(const Transfer& transfer, Segment run, std::vector<Resource>& used) {
  while (run.size > 0) {
    TFPLASMA_RETURN_IF_ERROR(CheckInterrupted(transfer.interrupted));
    const auto [pinned, size] = registry_.Find(device_, transfer.file, run, direction_);
    if (pinned == nullptr) {
      TFPLASMA_RETURN_IF_ERROR(EnqueueThroughBounces(transfer, {run.device, run.host, size}));
    } else {
      used.push_back(pinned);
      TFPLASMA_RETURN_IF_ERROR(device_.Copy(direction_, run.device, pinned.get(), size, stream()));
    }
    run = After(run, size);
  }
  return {};
}

Status Lane::EnqueueThroughBounces(const Transfer& transfer, Segment run) {
  while (run.size > 0) {
    Bounce& bounce = bounces_[bounces_used_++ % bounces_.size()];
    if (bounce.memory == nullptr) {
      auto memory = device_.AllocatePinned(kBounceSize);
      if (!memory.ok()) return memory.status();
      bounce.memory = std::move(*memory);
    }
    TFPLASMA_RETURN_IF_ERROR(Vacate(transfer, bounce));
    const size_t size = std::min(run.size, kBounceSize);
    if (direction_ == Direction::kUpload) Copy(Bytes(bounce.memory), run.host, size);
    TFPLASMA_RETURN_IF_ERROR(
        device_.Copy(direction_, run.device, Bytes(bounce.memory), size, stream()));
    auto vacated = device_.Record(stream());
    if (!vacated.ok()) {
      static_cast<void>(device_.Synchronize(stream()));  // Nothing else can say when it is free.
      return vacated.status();
    }
    bounce.vacated = std::move(*vacated);
    if (direction_ == Direction::kDownload) bounce.awaited = {nullptr, run.host, size};
    run = After(run, size);
  }
  return {};
}

Status Lane::Vacate(const Transfer& transfer, Bounce& bounce) {
  if (bounce.vacated == nullptr) return {};
  TFPLASMA_RETURN_IF_ERROR(PollEvent(device_, bounce.vacated, transfer.interrupted));
  Copy(bounce.awaited.host, Bytes(bounce.memory), bounce.awaited.size);
  bounce.vacated = nullptr;
  bounce.awaited = {};
  return {};
}

}  // namespace tfplasma::cuda
