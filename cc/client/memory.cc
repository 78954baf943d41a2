#include "cc/client/memory.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>
#include <vector>

namespace tfplasma::internal {
namespace {

// A mapping gets the file's huge pages only if its address is a multiple of their size.
constexpr size_t kHugePage = 2 << 20;

size_t ReservationSize(size_t file_size) { return 2 * file_size + kHugePage; }

std::pair<dev_t, ino_t> Identify(int fd) {
  struct stat info{};
  fstat(fd, &info);
  return {info.st_dev, info.st_ino};
}

Status MapError(size_t size) {
  return Status(
      Code::kResourceExhausted,
      "cannot map the store's " + std::to_string(ReservationSize(size) >> 20) +
          " MiB of address space (is ulimit -v set?): " + std::generic_category().message(errno));
}

}  // namespace

Result<std::shared_ptr<Memory>> Memory::Open(int fd, size_t size) {
  static auto& open = *new std::vector<std::weak_ptr<Memory>>;
  open.erase(std::remove_if(open.begin(), open.end(), [](auto& m) { return m.expired(); }),
             open.end());
  for (const auto& candidate : open) {
    if (auto memory = candidate.lock(); memory && memory->Maps(fd)) return memory;
  }

  void* const reservation = mmap(nullptr, ReservationSize(size), PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reservation == MAP_FAILED) return MapError(size);
  std::shared_ptr<Memory> memory(new Memory);
  memory->file_ = Identify(fd);
  memory->size_ = size;
  memory->reservation_ = reservation;
  memory->readable_ =
      static_cast<char*>(reservation) + -reinterpret_cast<uintptr_t>(reservation) % kHugePage;
  memory->writable_ = memory->readable_ + size;
  constexpr int kFlags = MAP_SHARED | MAP_FIXED | MAP_NORESERVE;
  if (mmap(memory->readable_, size, PROT_READ, kFlags, fd, 0) == MAP_FAILED ||
      mmap(memory->writable_, size, PROT_READ | PROT_WRITE, kFlags, fd, 0) == MAP_FAILED) {
    return MapError(size);
  }
  // A core dump would read, and so allocate, every hole.
  madvise(memory->readable_, 2 * size, MADV_DONTDUMP);
  open.push_back(memory);
  return memory;
}

Memory::~Memory() { munmap(reservation_, ReservationSize(size_)); }

bool Memory::Maps(int fd) const { return Identify(fd) == file_; }

}  // namespace tfplasma::internal
