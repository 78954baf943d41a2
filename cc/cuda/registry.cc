#include "cc/cuda/registry.h"

#include <algorithm>
#include <set>
#include <vector>

#include "cc/client/protocol.h"

namespace tfplasma::cuda {

using internal::wire::kPieceSize;

struct Registry::Piece {
  std::mutex opening;
  std::atomic<bool> refused{false};
  std::shared_ptr<char> window;
  Resource registration;  // Declared after the window, so that it is destroyed first.
  std::atomic<Clock::time_point> last_used{Clock::now()};
};

Registry::Span Registry::FindOrRegister(Device& device, const File& file, const Segment& run,
                                        Direction direction) {
  const size_t offset =
      reinterpret_cast<uintptr_t>(run.host) - reinterpret_cast<uintptr_t>(file.base);
  if (offset >= file.size) return {nullptr, run.size, {}};
  const size_t start = offset / kPieceSize * kPieceSize;
  const size_t length = std::min(kPieceSize, file.size - start);
  const size_t size = std::min(run.size, start + length - offset);
  const bool writable = direction == Direction::kDownload || !device.RegistersReadOnly();

  std::shared_ptr<Piece> piece;
  {
    const std::lock_guard lock(mutex_);
    auto& known = pieces_[{file.identity, start, writable}];
    if (known == nullptr) known = std::make_shared<Piece>();
    piece = known;
  }
  const std::lock_guard lock(piece->opening);
  if (piece->window == nullptr && !piece->refused) {
    auto window = file.open_window(start, length, writable);
    auto registration =
        window.ok() ? device.Register(window->get(), length, writable) : window.status();
    if (registration.ok()) {
      piece->window = std::move(*window);
      piece->registration = std::move(*registration);
    } else if (registration.status().code() != Code::kCancelled) {
      piece->refused = true;
      if (!has_refused_.exchange(true)) return {nullptr, size, registration.status()};
    }
  }
  if (piece->window == nullptr) return {nullptr, size, {}};
  piece->last_used = Clock::now();
  return {{piece, piece->window.get() + (offset - start)}, size, {}};
}

void Registry::Expire() {
  // Unregistering is slow, so these are destroyed after the mutex is released.
  std::vector<std::shared_ptr<Piece>> expired;
  const std::lock_guard lock(mutex_);
  const auto now = Clock::now();
  const auto is_idle = [&](const std::shared_ptr<Piece>& piece) {
    return piece.use_count() == 1 && now - piece->last_used.load() >= idle_limit_;
  };
  std::set<const void*> in_use, short_of_room;
  for (const auto& [key, piece] : pieces_) {
    if (piece->refused) {
      short_of_room.insert(std::get<0>(key));
    } else if (!is_idle(piece)) {
      in_use.insert(std::get<0>(key));
    }
  }
  for (auto entry = pieces_.begin(); entry != pieces_.end();) {
    std::shared_ptr<Piece>& piece = entry->second;
    const void* const file = std::get<0>(entry->first);
    if (is_idle(piece) && (in_use.count(file) == 0 || short_of_room.count(file) > 0)) {
      expired.push_back(std::move(piece));
      entry = pieces_.erase(entry);
    } else {
      ++entry;
    }
  }
}

}  // namespace tfplasma::cuda
