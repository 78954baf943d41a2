#include "cc/client/memory.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>
#include <vector>

namespace tfplasma::internal {
namespace {

// A mapping gets the file's huge pages only if its address is a multiple of their size.
constexpr size_t kHugePage = 2 << 20;

std::pair<dev_t, ino_t> Identify(int fd) {
  struct stat info{};
  fstat(fd, &info);
  return {info.st_dev, info.st_ino};
}

Status MapError(size_t size) {
  return Status(Code::kResourceExhausted, "cannot map the store's " + std::to_string(size >> 20) +
                                              " MiB of address space (is ulimit -v set?): " +
                                              std::generic_category().message(errno));
}

}  // namespace

Result<std::shared_ptr<char>> Map(int fd, size_t offset, size_t size, bool writable) {
  void* const reservation = mmap(nullptr, size + kHugePage, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reservation == MAP_FAILED) return MapError(size);
  std::shared_ptr<char> mapping(
      static_cast<char*>(reservation) + -reinterpret_cast<uintptr_t>(reservation) % kHugePage,
      [reservation, size](char*) { munmap(reservation, size + kHugePage); });
  if (mmap(mapping.get(), size, writable ? PROT_READ | PROT_WRITE : PROT_READ,
           MAP_SHARED | MAP_FIXED | MAP_NORESERVE, fd, offset) == MAP_FAILED) {
    return MapError(size);
  }
  // A core dump would read, and so allocate, every hole.
  madvise(mapping.get(), size, MADV_DONTDUMP);
  return mapping;
}

Result<std::shared_ptr<Memory>> Memory::Open(Descriptor file, size_t size) {
  static auto& open = *new std::vector<std::weak_ptr<Memory>>;
  open.erase(std::remove_if(open.begin(), open.end(), [](auto& m) { return m.expired(); }),
             open.end());
  for (const auto& candidate : open) {
    if (auto memory = candidate.lock(); memory && memory->Maps(file.get())) return memory;
  }

  auto readable = Map(file.get(), 0, size, false);
  if (!readable.ok()) return readable.status();
  auto writable = Map(file.get(), 0, size, true);
  if (!writable.ok()) return writable.status();
  std::shared_ptr<Memory> memory(new Memory);
  memory->file_ = std::move(file);
  memory->size_ = size;
  memory->readable_ = std::move(*readable);
  memory->writable_ = std::move(*writable);
  open.push_back(memory);
  return memory;
}

bool Memory::Maps(int fd) const { return Identify(fd) == Identify(file_.get()); }

}  // namespace tfplasma::internal
