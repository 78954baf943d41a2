#include "cc/cuda/registry.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "cc/client/protocol.h"

namespace tfplasma::cuda {

using internal::wire::kPieceSize;

struct Registry::Piece {
  explicit Piece(std::string_view path) : socket(path) {}

  const std::string socket;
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
    auto& known = pieces_[{file.id, file.writer, start, writable}];
    if (known == nullptr) known = std::make_shared<Piece>(file.socket);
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
  std::set<internal::FileId> in_use, short_of_room;
  for (const auto& [key, piece] : pieces_) {
    if (piece->refused) {
      short_of_room.insert(std::get<0>(key));
    } else if (!is_idle(piece)) {
      in_use.insert(std::get<0>(key));
    }
  }
  for (auto entry = pieces_.begin(); entry != pieces_.end();) {
    std::shared_ptr<Piece>& piece = entry->second;
    const internal::FileId file = std::get<0>(entry->first);
    if (is_idle(piece) && (in_use.count(file) == 0 || short_of_room.count(file) > 0)) {
      expired.push_back(std::move(piece));
      entry = pieces_.erase(entry);
    } else {
      ++entry;
    }
  }
}

std::vector<std::weak_ptr<void>> Registry::Release(std::string_view socket) {
  std::vector<std::shared_ptr<Piece>> released;  // As in Expire, they outlast the lock.
  const std::lock_guard lock(mutex_);
  for (auto entry = pieces_.begin(); entry != pieces_.end();) {
    const auto current = entry++;
    if (current->second->socket == socket) released.push_back(pieces_.extract(current).mapped());
  }
  return {released.begin(), released.end()};
}

}  // namespace tfplasma::cuda
