#ifndef TFPLASMA_CC_CLIENT_DESCRIPTOR_H_
#define TFPLASMA_CC_CLIENT_DESCRIPTOR_H_

#include <unistd.h>

#include <utility>

namespace tfplasma::internal {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  // Returns the descriptor, and no longer closes it.
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_DESCRIPTOR_H_
