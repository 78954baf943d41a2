#include "cc/cuda/registry.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "cc/client/wire.h"

namespace tfplasma::cuda {

using internal::kPieceSize;

struct Registry::Piece {
  std::mutex opening;
  bool tried = false;
  std::shared_ptr<char> window;
  Resource registration;  // After the window, so that it ends first.
  std::atomic<Clock::time_point> last_used{Clock::now()};
};

Registry::Span Registry::Find(Device& device, const File& file, const Segment& run,
                              Direction direction) {
  const size_t offset =
      reinterpret_cast<uintptr_t>(run.host) - reinterpret_cast<uintptr_t>(file.base);
  if (offset >= file.size) return {nullptr, run.size};
  const size_t start = offset / kPieceSize * kPieceSize;
  const size_t length = std::min(kPieceSize, file.size - start);
  const size_t size = std::min(run.size, start + length - offset);
  const bool writable = direction == Direction::kDownload;

  std::shared_ptr<Piece> piece;
  {
    const std::lock_guard lock(mutex_);
    auto& known = pieces_[{file.identity, start, writable}];
    if (known == nullptr) known = std::make_shared<Piece>();
    piece = known;
  }
  const std::lock_guard lock(piece->opening);
  if (!std::exchange(piece->tried, true)) {
    auto window = file.open_window(start, length, writable);
    auto registration =
        window.ok() ? device.Register(window->get(), length, writable) : window.status();
    if (registration.ok()) {
      piece->window = std::move(*window);
      piece->registration = std::move(*registration);
    }
  }
  if (piece->window == nullptr) return {nullptr, size};
  piece->last_used = Clock::now();
  return {{piece, piece->window.get() + (offset - start)}, size};
}

void Registry::Expire() {
  std::vector<std::shared_ptr<Piece>> expired;  // Unregistering is slow, so it follows the lock.
  const std::lock_guard lock(mutex_);
  for (auto entry = pieces_.begin(); entry != pieces_.end();) {
    std::shared_ptr<Piece>& piece = entry->second;
    if (piece.use_count() == 1 && Clock::now() - piece->last_used.load() >= idle_limit_) {
      expired.push_back(std::move(piece));
      entry = pieces_.erase(entry);
    } else {
      ++entry;
    }
  }
}

}  // namespace tfplasma::cuda
