#ifndef TFPLASMA_CC_CUDA_REGISTRY_H_
#define TFPLASMA_CC_CUDA_REGISTRY_H_

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

#include "cc/cuda/device.h"
#include "cc/cuda/plan.h"

namespace tfplasma::cuda {

// A store's file, as one mapping shows it.
struct File {
  // No other file has it while one of this file's windows lasts.
  const void* identity = nullptr;
  const char* base = nullptr;
  size_t size = 0;
  // Maps a piece once more, and keeps its pages in place while a copy of the result lasts.
  std::function<Result<std::shared_ptr<char>>(size_t offset, size_t size, bool writable)>
      open_window;
};

// The pieces of files that this process has registered, for all its devices. It is thread-safe.
//
// What it registers is a window, and never the mapping that readers use: CUDA refuses a copy that
// is only partly registered, so TensorFlow's own copy of a tensor that we lent it could fail.
class Registry {
 public:
  using Clock = std::chrono::steady_clock;

  // A piece that is unused for `idle_limit` is given back, and a refusal is forgotten.
  explicit Registry(Clock::duration idle_limit = std::chrono::seconds(30))
      : idle_limit_(idle_limit) {}

  // The first bytes of a run, as far as they lie in one piece.
  struct Span {
    std::shared_ptr<char> pinned;  // The same bytes, registered, or null where that is refused.
    size_t size;
  };

  // Registers the piece if this is its first use. `run` need not lie in the file.
  Span Find(Device& device, const File& file, const Segment& run, Direction direction);

  void Expire();

 private:
  struct Piece;
  using Key = std::tuple<const void*, size_t, bool>;  // File, offset, writable.

  const Clock::duration idle_limit_;
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Piece>> pieces_;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_REGISTRY_H_
