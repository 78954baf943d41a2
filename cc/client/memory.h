#ifndef TFPLASMA_CC_CLIENT_MEMORY_H_
#define TFPLASMA_CC_CLIENT_MEMORY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "cc/client/descriptor.h"
#include "cc/client/status.h"

namespace tfplasma::internal {

// A mapping gets the file's huge pages only if its address is a multiple of their size.
inline constexpr size_t kHugePage = 2 << 20;

// A file's device and inode.
using FileId = std::pair<uint64_t, uint64_t>;

enum class Access { kRead, kWrite, kCopyOnWrite };

// Maps part of a file at `address`, in place of what is there. Returns false if that is refused.
bool MapAt(char* address, int fd, size_t offset, size_t size, Access access);

// Maps part of a file at an address that allows huge pages. Destroying the last copy of the result
// unmaps it. Fails with kResourceExhausted if the mapping is refused.
Result<std::shared_ptr<char>> Map(int fd, size_t offset, size_t size, Access access);

// One store's file, mapped twice: once read-only and once writable. All of this process's
// connections to that store share it, which saves address space and page faults.
class Memory {
 public:
  // A further mapping, copy-on-write, which GuardForReading makes on first use. It is kept because
  // a new mapping for each view would cost new page faults. Views that share a page need different
  // shadows, and there are two because a loop often keeps one view while it gets the next.
  struct Shadow {
    std::shared_ptr<char> mapping;
    std::map<size_t, size_t> lent;  // Where the pages of each view in it start and end.
  };

  // Maps `file`, or returns its existing mapping. The caller must hold ProcessMutex().
  static Result<std::shared_ptr<Memory>> Open(Descriptor file, size_t size);

  int fd() const { return file_.get(); }
  const FileId& id() const { return id_; }
  const char* readable() const { return readable_.get(); }
  char* writable() const { return writable_.get(); }
  size_t size() const { return size_; }
  // Only a holder of ProcessMutex() may change the result.
  std::array<Shadow, 2>& shadows() const { return shadows_; }
  // Returns whether `fd` refers to the file that is mapped here.
  bool Maps(int fd) const;

 private:
  Memory() = default;

  Descriptor file_;
  FileId id_;
  size_t size_ = 0;
  std::shared_ptr<char> readable_, writable_;
  mutable std::array<Shadow, 2> shadows_;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_MEMORY_H_
