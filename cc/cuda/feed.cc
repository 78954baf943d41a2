#include "cc/cuda/feed.h"

#include <algorithm>
#include <string>
#include <utility>

namespace tfplasma::cuda {
namespace {

// With two, the next copy is already enqueued when one ends.
constexpr size_t kMostUnfinished = 2;

template <typename... Parts>
std::shared_ptr<const void> OwnerOf(Parts... parts) {
  return std::make_shared<std::tuple<Parts...>>(std::move(parts)...);
}

}  // namespace

Result<Resource> Feed::Start(Stream compute, std::shared_ptr<const Buffer> object,
                             std::vector<Segment> segments, std::shared_ptr<const void> destination,
                             const Wait& wait) {
  std::unique_lock lock(mutex_);
  const Resource oldest = started_.size() < kMostUnfinished ? nullptr : started_.front();
  lock.unlock();
  if (oldest != nullptr) {
    TFPLASMA_RETURN_IF_ERROR(engine_.WaitFor(oldest, Polling::kIdle, wait.interrupted));
  }
  auto finished = engine_.StartUpload(
      {object != nullptr ? FileOf(*object, Direction::kUpload, wait) : File(), std::move(segments),
       compute, OwnerOf(object, std::move(destination)), wait.interrupted, wait.warn});
  if (!finished.ok()) return finished;
  lock.lock();
  started_.push_back(*finished);
  if (started_.size() > kMostUnfinished) started_.pop_front();
  return finished;
}

Result<std::vector<DeviceMemory>> Feed::Deliver(Stream compute, const internal::Taken& taken,
                                                const std::vector<Pieces>& tensors,
                                                const Allocate& allocate, const Wait& wait) {
  Room room;
  {
    const std::lock_guard lock(mutex_);
    std::swap(room, room_);
  }
  room.tensors.resize(tensors.size());
  std::vector<size_t> sizes(tensors.size());
  std::vector<Segment> segments;
  for (size_t i = 0; i < tensors.size(); ++i) {
    for (const std::string_view piece : tensors[i]) sizes[i] += piece.size();
    DeviceMemory& memory = room.tensors[i];
    if (memory.size < sizes[i]) {
      // New memory may be in use, so the upload must wait for the whole compute stream.
      room.free = nullptr;
      memory = {};
      memory = allocate(sizes[i], false);
      if (memory.owner == nullptr) {
        return Status(Code::kResourceExhausted, "the GPU is out of memory for a tensor of " +
                                                    std::to_string(sizes[i]) + " bytes");
      }
    }
    char* to = memory.data;
    for (const std::string_view piece : tensors[i]) {
      segments.push_back({to, const_cast<char*>(piece.data()), piece.size()});
      to += piece.size();
    }
  }
  TFPLASMA_RETURN_IF_ERROR(engine_.UploadAndWait(
      {taken.chunks.empty() ? File() : FileOf(*taken.chunks.front(), Direction::kUpload, wait),
       std::move(segments), compute, OwnerOf(taken.chunks, room.tensors), wait.interrupted,
       wait.warn, std::move(room.free)}));
  SetAside(compute, sizes, allocate);
  return std::move(room.tensors);
}

void Feed::SetAside(Stream compute, const std::vector<size_t>& sizes, const Allocate& allocate) {
  const std::lock_guard lock(mutex_);
  most_bytes_.resize(sizes.size());
  Room room;
  for (size_t i = 0; i < sizes.size(); ++i) {
    most_bytes_[i] = std::max(most_bytes_[i], sizes[i]);
    room.tensors.push_back(most_bytes_[i] > 0 ? allocate(most_bytes_[i], true) : DeviceMemory());
  }
  if (auto free = engine_.Record(compute); free.ok()) room.free = std::move(*free);
  room_ = std::move(room);
}

}  // namespace tfplasma::cuda
