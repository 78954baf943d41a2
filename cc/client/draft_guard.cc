#include "cc/client/draft_guard.h"

#include <sys/mman.h>
#include <unistd.h>

#include "cc/client/connection.h"
#include "cc/client/window.h"
#include "cc/copy/copy.h"

namespace tfplasma::internal {
namespace {

// Up to this size, to copy a draft costs less than to map it.
constexpr size_t kLargestCopiedDraft = 128 << 10;
constexpr int kPopulateForReading = 22;  // Older headers lack MADV_POPULATE_READ.

}  // namespace

DraftGuard::DraftGuard(const Draft& draft, bool may_copy) : writer_(getpid()) {
  const Buffer& buffer = draft.buffer();
  const Memory& memory = buffer.connection_->memory();
  offset_ = buffer.ref_.offset;
  size_ = buffer.ref_.data_size;
  in_store_ = memory.writable() + offset_;
  fd_ = memory.fd();
  if (size_ > (may_copy ? kLargestCopiedDraft : 0)) {
    data_ = MapWindow(fd_, offset_, size_, Access::kWrite);
  }
  in_window_ = data_ != nullptr;
  if (in_window_) {
    // Small pages would otherwise cost a fault each.
    const size_t into_page = offset_ % getpagesize();
    madvise(data() - into_page, into_page + size_, kPopulateForReading);
  } else {
    data_ = AlignedCopy({in_store_, size_});  // The draft may have a header already.
  }
}

DraftGuard::~DraftGuard() {
  if (!in_window_) Revoke();
}

bool DraftGuard::Remap(Access access) { return RemapWindow(data(), fd_, offset_, size_, access); }

void DraftGuard::Revoke() {
  if (std::exchange(revoked_, true)) return;
  if (!in_window_) {
    // A forked child's copy is out of date.
    if (getpid() == writer_) Copy(in_store_, data(), size_);
  } else if (!Remap(Access::kCopyOnWrite)) {
    // A limit on private memory may forbid that. A write then faults.
    Remap(Access::kRead);
  }
}

void DraftGuard::Restore() {
  revoked_ = false;
  if (in_window_) Remap(Access::kWrite);
}

}  // namespace tfplasma::internal
