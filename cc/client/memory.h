#ifndef TFPLASMA_CC_CLIENT_MEMORY_H_
#define TFPLASMA_CC_CLIENT_MEMORY_H_

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <utility>

#include "cc/client/status.h"

namespace tfplasma::internal {

// One store's file, mapped for reading and for writing. All connections to that store share it,
// to save addresses and page faults.
class Memory {
 public:
  // The caller holds ProcessMutex().
  static Result<std::shared_ptr<Memory>> Open(int fd, size_t size);

  Memory(const Memory&) = delete;
  ~Memory();

  const char* readable() const { return readable_; }
  char* writable() const { return writable_; }
  size_t size() const { return size_; }
  bool Maps(int fd) const;

 private:
  Memory() = default;

  std::pair<dev_t, ino_t> file_;
  size_t size_ = 0;
  void* reservation_ = nullptr;
  char* readable_ = nullptr;
  char* writable_ = nullptr;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_MEMORY_H_
