#ifndef TFPLASMA_CC_CUDA_REGISTRY_H_
#define TFPLASMA_CC_CUDA_REGISTRY_H_

#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <tuple>
#include <vector>

#include "cc/client/memory.h"
#include "cc/cuda/device.h"
#include "cc/cuda/plan.h"

namespace tfplasma::cuda {

// A store's file, and one mapping of it. A "piece" is a fixed part of the file, of kPieceSize
// bytes, and a "window" is a separate mapping of one piece.
struct File {
  internal::FileId id;
  // The connection that the device writes for, or null. Readers share their pieces, but a writer
  // locks its own, because the store protects the drafts of the connections that have page locks.
  const void* writer = nullptr;
  std::string_view socket;  // The path of the store's socket.
  const char* base = nullptr;
  size_t size = 0;
  // Opens a window. The store keeps the piece's pages in place while a copy of the result lasts.
  std::function<Result<std::shared_ptr<char>>(size_t offset, size_t size, bool writable)>
      open_window;
};

// The pieces that this process has registered with CUDA, which page-locks them so that any device
// can copy them directly. It is thread-safe.
//
// It registers windows, and never the mapping that readers use. CUDA refuses to copy a range that
// is only partly registered, so a framework's own copy of a tensor in that mapping could fail. And
// PyTorch would take such a tensor for pinned, and copy it after the store had reused its memory.
class Registry {
 public:
  using Clock = std::chrono::steady_clock;

  // A piece is idle once it has not been used for `idle_limit`.
  explicit Registry(Clock::duration idle_limit = std::chrono::seconds(30))
      : idle_limit_(idle_limit) {}

  // The first bytes of a run, as far as they lie in one piece.
  struct Span {
    std::shared_ptr<char> page_locked;  // The same bytes in a window, or null if it was refused.
    size_t size;
    Status first_refusal;  // The cause, if this is the first piece that was ever refused.
  };

  // Returns the start of `run`, and registers its piece if this is the piece's first use. A run
  // outside the file comes back whole, and not registered.
  Span FindOrRegister(Device& device, const File& file, const Segment& run, Direction direction);

  // Unregisters the pieces of each file whose pieces are all idle. Unregistering may stall the
  // device, so a file that is in use keeps even its idle pieces, unless another was refused and may
  // need their room. It also forgets old refusals, so that those pieces are tried again.
  void Expire();

  // Unregisters the pieces of the store at `socket`. One that a transfer is using lasts until that
  // has finished, which the results show by expiring.
  std::vector<std::weak_ptr<void>> Release(std::string_view socket);

 private:
  struct Piece;
  // A file, its writer, an offset in it, and whether the window is writable.
  using Key = std::tuple<internal::FileId, const void*, size_t, bool>;

  const Clock::duration idle_limit_;
  std::atomic<bool> has_refused_{false};
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Piece>> pieces_;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_REGISTRY_H_
