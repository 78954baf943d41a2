#include "cc/client/read_guard.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <iterator>
#include <vector>

#include "cc/client/connection.h"
#include "cc/client/switches.h"
#include "cc/client/window.h"

namespace tfplasma::internal {
namespace {

// Up to this size, to copy the data costs less than to look for written pages.
constexpr size_t kLargestCopiedView = 32 << 10;

// Returns false only if no page of this part of a copy-on-write mapping has been copied.
bool MayBeWritten(const char* start, size_t size) {
  // The file has 8 bytes for each page. A page that was copied is present or swapped out, and
  // belongs to no file.
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62, kInFile = uint64_t{1} << 61;
  const size_t page = getpagesize();
  std::vector<uint64_t> pages(size / page);
  const auto bytes = static_cast<ssize_t>(pages.size() * sizeof(uint64_t));
  const Descriptor map(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  const off_t position = reinterpret_cast<uintptr_t>(start) / page * sizeof(uint64_t);
  if (pread(map.get(), pages.data(), bytes, position) != bytes) return true;
  return std::any_of(pages.begin(), pages.end(), [](uint64_t flags) {
    return (flags & kPresentOrSwapped) != 0 && (flags & kInFile) == 0;
  });
}

// Lends the pages of `size` bytes at `offset` in the shadow. Returns null if there is no shadow, or
// if another view has one of those pages.
std::shared_ptr<char> BorrowFromShadow(const Memory& memory, size_t offset, size_t size) {
  const size_t page = getpagesize();
  const size_t start = offset / page * page, end = (offset + size + page - 1) / page * page;
  Memory::Shadow& shadow = memory.shadow();
  {
    const std::lock_guard lock(ProcessMutex());
    if (shadow.mapping == nullptr) {
      auto mapping = Map(memory.fd(), 0, memory.size(), Access::kCopyOnWrite);
      if (!mapping.ok()) return nullptr;
      shadow.mapping = std::move(*mapping);
    }
    const auto later = shadow.lent.lower_bound(end);
    if (later != shadow.lent.begin() && std::prev(later)->second > start) return nullptr;
    shadow.lent.emplace_hint(later, start, end);
  }
  const auto give_back = [&shadow, start, end](char*) {
    char* const pages = shadow.mapping.get() + start;
    // Pages whose copies could not be dropped are never lent again.
    if (MayBeWritten(pages, end - start) && madvise(pages, end - start, MADV_DONTNEED) != 0) return;
    const std::lock_guard lock(ProcessMutex());
    shadow.lent.erase(start);
  };
  return {shadow.mapping.get() + offset, give_back};
}

}  // namespace

bool GuardsAllViews() {
  static const bool guards = ReadSwitch("TFPLASMA_GUARD_VIEWS", false, [](std::string_view text) {
    std::cerr << "tfplasma: " << text << '\n';
  });
  return guards;
}

std::shared_ptr<char> GuardForReading(const Buffer& buffer) {
  const std::string_view data = buffer.data();
  if (data.size() > kLargestCopiedView) {
    const Memory& memory = Connection::Of(buffer)->memory();
    const size_t offset = Connection::OffsetOf(buffer);
    if (auto borrowed = BorrowFromShadow(memory, offset, data.size())) return borrowed;
    if (auto window = MapWindow(memory.fd(), offset, data.size(), Access::kCopyOnWrite)) {
      return window;
    }
  }
  return AlignedCopy(data);
}

}  // namespace tfplasma::internal
