#ifndef TFPLASMA_CC_CUDA_TESTING_SCRATCH_FILE_H_
#define TFPLASMA_CC_CUDA_TESTING_SCRATCH_FILE_H_

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <stdexcept>

#include "cc/client/memory.h"
#include "cc/cuda/registry.h"

namespace tfplasma::cuda {

template <typename T>
T Must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return std::move(*result);
}

inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

// A file like a store's, mapped as a client maps it, for machines that have no store.
class ScratchFile {
 public:
  explicit ScratchFile(size_t size) : fd_(memfd_create("scratch", MFD_CLOEXEC)), size_(size) {
    if (posix_fallocate(fd_.get(), 0, size) != 0) throw std::runtime_error("cannot make a file");
    readable_ = Must(internal::Map(fd_.get(), 0, size, internal::Access::kRead));
    writable_ = Must(internal::Map(fd_.get(), 0, size, internal::Access::kWrite));
    constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack.
    madvise(writable_.get(), size, kCollapse);
  }

  // The mapping that a transfer in that direction uses.
  char* base(Direction direction) const {
    return (direction == Direction::kUpload ? readable_ : writable_).get();
  }
  char* bytes() const { return writable_.get(); }

  File For(Direction direction) {
    return {{0, reinterpret_cast<uintptr_t>(this)},
            nullptr,
            "scratch",
            base(direction),
            size_,
            [this](size_t offset, size_t size, bool writable) -> Result<std::shared_ptr<char>> {
              if (refuses) return Status(Code::kResourceExhausted, "no windows");
              const auto window = Must(
                  internal::Map(fd_.get(), offset, size,
                                writable ? internal::Access::kWrite : internal::Access::kRead));
              ++windows;
              return std::shared_ptr<char>(window.get(), [this, window](char*) { --windows; });
            }};
  }

  bool refuses = false;
  std::atomic<int> windows{0};

 private:
  const internal::Descriptor fd_;
  const size_t size_;
  std::shared_ptr<char> readable_, writable_;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_TESTING_SCRATCH_FILE_H_
