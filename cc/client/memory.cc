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

FileId Identify(int fd) {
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

bool MapAt(char* address, int fd, size_t offset, size_t size, Access access) {
  const int protection = access == Access::kRead ? PROT_READ : PROT_READ | PROT_WRITE;
  const int sharing = access == Access::kCopyOnWrite ? MAP_PRIVATE : MAP_SHARED;
  if (mmap(address, size, protection, sharing | MAP_FIXED | MAP_NORESERVE, fd, offset) ==
      MAP_FAILED) {
    return false;
  }
  // Keep the mapping out of core dumps, which would read, and so allocate, every unused page.
  madvise(address, size, MADV_DONTDUMP);
  return true;
}

Result<std::shared_ptr<char>> Map(int fd, size_t offset, size_t size, Access access) {
  void* const reservation = mmap(nullptr, size + kHugePage, PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reservation == MAP_FAILED) return MapError(size);
  std::shared_ptr<char> mapping(
      static_cast<char*>(reservation) + -reinterpret_cast<uintptr_t>(reservation) % kHugePage,
      [reservation, size](char*) { munmap(reservation, size + kHugePage); });
  if (!MapAt(mapping.get(), fd, offset, size, access)) return MapError(size);
  return mapping;
}

Result<std::shared_ptr<Memory>> Memory::Open(Descriptor file, size_t size) {
  static auto& open = *new std::vector<std::weak_ptr<Memory>>;
  open.erase(std::remove_if(open.begin(), open.end(), [](auto& m) { return m.expired(); }),
             open.end());
  for (const auto& candidate : open) {
    if (auto memory = candidate.lock(); memory && memory->Maps(file.get())) return memory;
  }

  auto readable = Map(file.get(), 0, size, Access::kRead);
  if (!readable.ok()) return readable.status();
  auto writable = Map(file.get(), 0, size, Access::kWrite);
  if (!writable.ok()) return writable.status();
  std::shared_ptr<Memory> memory(new Memory);
  memory->id_ = Identify(file.get());
  memory->file_ = std::move(file);
  memory->size_ = size;
  memory->readable_ = std::move(*readable);
  memory->writable_ = std::move(*writable);
  open.push_back(memory);
  return memory;
}

bool Memory::Maps(int fd) const { return Identify(fd) == id_; }

}  // namespace tfplasma::internal
