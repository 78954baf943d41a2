#ifndef TFPLASMA_CC_CLIENT_MEMORY_H_
#define TFPLASMA_CC_CLIENT_MEMORY_H_

#include <cstddef>
#include <memory>

#include "cc/client/descriptor.h"
#include "cc/client/status.h"

namespace tfplasma::internal {

// Maps part of a file where it can get huge pages. The last copy of the result unmaps it.
Result<std::shared_ptr<char>> Map(int fd, size_t offset, size_t size, bool writable);

// One store's file, mapped for reading and for writing. All connections to that store share it,
// to save addresses and page faults.
class Memory {
 public:
  // The caller holds ProcessMutex().
  static Result<std::shared_ptr<Memory>> Open(Descriptor file, size_t size);

  int fd() const { return file_.get(); }
  const char* readable() const { return readable_.get(); }
  char* writable() const { return writable_.get(); }
  size_t size() const { return size_; }
  bool Maps(int fd) const;

 private:
  Memory() = default;

  Descriptor file_;
  size_t size_ = 0;
  std::shared_ptr<char> readable_, writable_;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_MEMORY_H_
