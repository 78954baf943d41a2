#ifndef TFPLASMA_CC_CLIENT_DRAFT_GUARD_H_
#define TFPLASMA_CC_CLIENT_DRAFT_GUARD_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>

#include "cc/client/buffer.h"
#include "cc/client/memory.h"

namespace tfplasma::internal {

// Gives a user's code the data of a draft, at an address of its own, so that no pointer that the
// user keeps can change the object after Revoke. The Draft must outlive it.
class DraftGuard {
 public:
  // With `may_copy`, a small draft is filled on the heap. That is quicker than to map it, but what
  // a forked child writes there is lost.
  DraftGuard(const Draft& draft, bool may_copy);
  DraftGuard(const DraftGuard&) = delete;
  // A draft that was not revoked keeps what was written, so that it can be reclaimed.
  ~DraftGuard();

  // Returns the bytes to fill, which are 64-byte aligned. They stay readable and writable after
  // Revoke.
  char* data() const { return data_.get(); }

  // Makes sure that the store has what was written, and that later writes do not reach it.
  void Revoke();
  // Undoes Revoke, for a draft that could not be sealed.
  void Restore();

 private:
  bool Remap(Access access);

  char* in_store_;
  size_t size_;
  int fd_;
  int64_t offset_;
  pid_t writer_;
  bool revoked_ = false;
  bool in_window_ = false;  // Otherwise the data is on the heap.
  std::shared_ptr<char> data_;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_DRAFT_GUARD_H_
