// The client's end of a connection's two byte streams in shared memory, as docs/protocol.md
// specifies. go/internal/transport/ring is its counterpart in Go.

#ifndef TFPLASMA_CC_CLIENT_RING_H_
#define TFPLASMA_CC_CLIENT_RING_H_

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cc/client/protocol.h"

namespace tfplasma::internal {

// One thread at a time may read, and one may write.
//
// All accesses are sequentially consistent, so no wake-up is lost. A sender publishes bytes and
// then checks `asleep`, while a receiver sets `asleep` and then checks for bytes, and at least one
// of them sees what the other did.
class Ring {
 public:
  // Maps the ring's file. Returns null, with errno set, if that fails.
  static std::unique_ptr<Ring> Open(int fd) {
    void* const file = mmap(nullptr, sizeof(File), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return std::unique_ptr<Ring>(file == MAP_FAILED ? nullptr
                                                    : new Ring(*static_cast<File*>(file)));
  }
  Ring(const Ring&) = delete;
  ~Ring() { munmap(&file_, sizeof(File)); }

  // Sends as much as fits, and returns how much that was.
  size_t Write(std::string_view bytes) {
    if (bytes.size() > write_limit_ - written_) {
      write_limit_ = written_ + kSize - std::min(written_ - read_by_store(), kSize);
      bytes = bytes.substr(0, write_limit_ - written_);
    }
    const size_t first = bytes.copy(file_.requests + written_ % kSize, kSize - written_ % kSize);
    bytes.substr(first).copy(file_.requests, kSize);
    file_.client.written = written_ += bytes.size();
    return bytes.size();
  }

  // Appends all that has arrived to `bytes`. Returns false if the ring is damaged.
  bool ReadInto(std::string& bytes) {
    const uint64_t count = file_.store.written - read_;
    if (count > kSize) return false;
    const uint64_t first = std::min(count, kSize - read_ % kSize);
    bytes.append(file_.replies + read_ % kSize, first).append(file_.replies, count - first);
    file_.client.read = read_ += count;
    return true;
  }

  uint64_t written() const { return written_; }
  bool Readable() const { return file_.store.written != read_; }
  void SetAsleep(bool asleep) { file_.client.asleep = asleep; }

  // Any thread may call these.
  uint64_t read_by_store() const { return file_.store.read; }
  bool Writable() const { return file_.client.written - read_by_store() < kSize; }
  bool StoreIsBlocked() const { return file_.store.blocked != 0; }
  // Returns true if the store is asleep and the caller is the one that must wake it, by writing a
  // byte (the "doorbell") to the socket.
  bool ClaimDoorbell() { return file_.store.asleep != 0 && file_.store.asleep.exchange(0) != 0; }

 private:
  using File = wire::Ring;
  static constexpr uint64_t kSize = wire::kRingCapacity;

  explicit Ring(File& file) : file_(file) {}

  File& file_;
  uint64_t written_ = 0;
  uint64_t write_limit_ = kSize;  // written_ may grow to this without a new look at the store.
  uint64_t read_ = 0;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_RING_H_
