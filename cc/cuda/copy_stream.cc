#include "cc/cuda/copy_stream.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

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
Status Poll(const Attempt& attempt, const std::function<bool()>& interrupted,
            Polling polling = Polling::kEager) {
  // Even a short sleep overshoots by a twentieth of a 64 MiB copy's time, so an eager wait yields
  // at first.
  const bool is_eager = polling == Polling::kEager;
  const auto sleep_from = std::chrono::steady_clock::now() + 3ms;
  for (;;) {
    if (Result<bool> done = attempt(); !done.ok() || *done) return done.status();
    TFPLASMA_RETURN_IF_ERROR(CheckInterrupted(interrupted));
    if (is_eager && std::chrono::steady_clock::now() < sleep_from) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(is_eager ? 50us : 200us);
    }
  }
}

char* Bytes(const Resource& memory) { return static_cast<char*>(memory.get()); }

// Returns `run` without its first `size` bytes.
Segment After(const Segment& run, size_t size) {
  return {run.device + size, run.host + size, run.size - size};
}

}  // namespace

Status PollEvent(Device& device, const Resource& event, const std::function<bool()>& interrupted,
                 Polling polling) {
  return Poll([&] { return device.HasHappened(event); }, interrupted, polling);
}

Status CopyStream::Enqueue(const Transfer& transfer, Enqueued& enqueued) {
  std::unique_lock lock(mutex_, std::defer_lock);
  TFPLASMA_RETURN_IF_ERROR(Poll([&] { return lock.try_lock(); }, transfer.interrupted));
  Status status = EnqueueSteps(transfer, enqueued);
  // Empty the bounce buffers of a download, oldest first. After an error their bytes are dropped,
  // so that a later transfer cannot write them to memory that has been reused.
  for (size_t i = 0; i < bounces_.size(); ++i) {
    Bounce& bounce = bounces_[(bounces_used_ + i) % bounces_.size()];
    if (status.ok() && bounce.destination.size > 0) status = Vacate(transfer, bounce);
    bounce.destination = {};
  }
  return status;
}

Status CopyStream::EnqueueSteps(const Transfer& transfer, Enqueued& enqueued) {
  // Even an upload must wait for the compute stream, because a framework's allocator hands out
  // memory that earlier work on that stream is still using.
  auto computed = transfer.after != nullptr ? transfer.after : device_.Record(transfer.compute);
  if (!computed.ok()) return computed.status();
  TFPLASMA_RETURN_IF_ERROR(device_.Await(stream(), *computed));

  for (const Step& step : PlanSteps(transfer.segments)) {
    TFPLASMA_RETURN_IF_ERROR(step.launches.empty() ? EnqueueRun(transfer, step.run, enqueued)
                             : can_pack_           ? EnqueuePacked(transfer, step, enqueued)
                                                   : EnqueueOneByOne(transfer, step, enqueued));
  }
  return {};
}

// Packing fails if the framework has taken all the device's memory, or if the GPU cannot run the
// kernel. What was enqueued by then does no harm, since the plain copies come after it.
Status CopyStream::EnqueuePacked(const Transfer& transfer, const Step& step, Enqueued& enqueued) {
  Status packed = AllocatePackBuffer();
  if (packed.ok() && direction_ == Direction::kDownload) packed = EnqueueLaunches(step);
  if (packed.ok()) {
    TFPLASMA_RETURN_IF_ERROR(
        EnqueueRun(transfer, {Bytes(pack_buffer_), step.run.host, step.run.size}, enqueued));
    if (direction_ == Direction::kUpload) packed = EnqueueLaunches(step);
  }
  if (packed.ok()) return {};
  // If plain copies fail too, the fault is not the kernel's.
  TFPLASMA_RETURN_IF_ERROR(EnqueueOneByOne(transfer, step, enqueued));
  if (can_pack_.exchange(false)) {
    enqueued.warnings.push_back(
        "small tensors are copied to and from this GPU one by one, which is slower, because they "
        "cannot be packed: " +
        packed.message());
  }
  return {};
}

Status CopyStream::EnqueueOneByOne(const Transfer& transfer, const Step& step, Enqueued& enqueued) {
  for (const Moves& moves : step.launches) {
    for (const Move* move = moves.items; move < moves.items + moves.count; ++move) {
      TFPLASMA_RETURN_IF_ERROR(
          EnqueueRun(transfer, {move->device, step.run.host + move->offset, move->size}, enqueued));
    }
  }
  return {};
}

Status CopyStream::AllocatePackBuffer() {
  if (pack_buffer_ != nullptr) return {};
  auto buffer = device_.Allocate(kPackSize);
  if (buffer.ok()) pack_buffer_ = std::move(*buffer);
  return buffer.status();
}

Status CopyStream::EnqueueLaunches(const Step& step) {
  for (const Moves& moves : step.launches) {
    TFPLASMA_RETURN_IF_ERROR(
        device_.PackOrUnpack(direction_, moves, Bytes(pack_buffer_), stream()));
  }
  return {};
}

Status CopyStream::EnqueueRun(const Transfer& transfer, Segment run, Enqueued& enqueued) {
  while (run.size > 0) {
    TFPLASMA_RETURN_IF_ERROR(CheckInterrupted(transfer.interrupted));
    const auto [page_locked, size, first_refusal] =
        registry_.FindOrRegister(device_, transfer.file, run, direction_);
    if (!first_refusal.ok()) {
      enqueued.warnings.push_back(
          "transfers to and from GPUs take an extra copy on the host, because the store's memory "
          "cannot be page-locked: " +
          first_refusal.message());
    }
    if (page_locked == nullptr) {
      TFPLASMA_RETURN_IF_ERROR(EnqueueThroughBounces(transfer, {run.device, run.host, size}));
    } else {
      enqueued.registrations.push_back(page_locked);
      TFPLASMA_RETURN_IF_ERROR(
          device_.Copy(direction_, run.device, page_locked.get(), size, stream()));
    }
    run = After(run, size);
  }
  return {};
}

Status CopyStream::EnqueueThroughBounces(const Transfer& transfer, Segment run) {
  while (run.size > 0) {
    const size_t size = std::min(run.size, kBounceSize);
    auto found = BounceFor(transfer, size);
    if (!found.ok()) return found.status();
    Bounce& bounce = **found;
    char* const place = Bytes(bounce.memory) + std::exchange(bounce.filled, bounce.filled + size);
    if (direction_ == Direction::kUpload) Copy(place, run.host, size);
    TFPLASMA_RETURN_IF_ERROR(device_.Copy(direction_, run.device, place, size, stream()));
    auto vacated = device_.Record(stream());
    if (!vacated.ok()) {
      // Without an event, only blocking can tell when the buffer is free again.
      static_cast<void>(device_.Synchronize(stream()));
      return vacated.status();
    }
    bounce.vacated = std::move(*vacated);
    if (direction_ == Direction::kDownload) bounce.destination = {nullptr, run.host, size};
    run = After(run, size);
  }
  return {};
}

Result<CopyStream::Bounce*> CopyStream::BounceFor(const Transfer& transfer, size_t size) {
  // Small uploads share a buffer. Otherwise the fifth would wait for the first, and so for a step.
  if (direction_ == Direction::kUpload && bounces_used_ > 0) {
    Bounce& newest = bounces_[(bounces_used_ - 1) % bounces_.size()];
    if (newest.memory != nullptr && newest.filled + size <= kBounceSize) return &newest;
  }
  Bounce& bounce = bounces_[bounces_used_++ % bounces_.size()];
  if (bounce.memory == nullptr) {
    auto memory = device_.AllocatePageLocked(kBounceSize);
    if (!memory.ok()) return memory.status();
    bounce.memory = std::move(*memory);
  }
  TFPLASMA_RETURN_IF_ERROR(Vacate(transfer, bounce));
  bounce.filled = 0;
  return &bounce;
}

Status CopyStream::Vacate(const Transfer& transfer, Bounce& bounce) {
  if (bounce.vacated == nullptr) return {};
  TFPLASMA_RETURN_IF_ERROR(PollEvent(device_, bounce.vacated, transfer.interrupted));
  Copy(bounce.destination.host, Bytes(bounce.memory), bounce.destination.size);
  bounce.vacated = nullptr;
  bounce.destination = {};
  return {};
}

}  // namespace tfplasma::cuda
