#include "cc/client/read_guard.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "cc/client/connection.h"
#include "cc/client/window.h"

namespace tfplasma::internal {
namespace {

// Up to this size, to copy the data costs less than to look for written pages.
constexpr size_t kLargestCopiedView = 32 << 10;

// The first write to a page of a copy-on-write mapping is a page fault. So if a process's count of
// faults has not changed, it has written to no such page.
struct FaultCount {
  static FaultCount Now() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return {getpid(), usage.ru_minflt + usage.ru_majflt};
  }

  // Some sandboxes count no faults, and a forked child counts from 0 again.
  bool ShowsNoFaultSince(const FaultCount& earlier) const {
    return faults > 0 && faults == earlier.faults && process == earlier.process;
  }

  pid_t process = 0;
  int64_t faults = 0;
};

// Any earlier count will do, so a new view takes this one and makes no system call. It is guarded
// by ProcessMutex().
FaultCount last_fault_count;

// Asks Linux for one copied page, which takes a single step for each huge page. Returns 1 if there
// is one, 0 if not, and -1 before Linux 6.7. Older headers lack these names too.
int ScanForCopiedPage(int pagemap, const char* start, size_t size) {
  constexpr uint64_t kInFile = 1 << 2, kPresentOrSwapped = 3 << 3;
  struct {
    uint64_t start, end, categories;
  } found;
  struct {
    uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
  } scan{};
  scan.size = sizeof(scan);
  scan.start = reinterpret_cast<uintptr_t>(start);
  scan.end = scan.start + size;
  scan.vec = reinterpret_cast<uintptr_t>(&found);
  scan.vec_len = scan.max_pages = 1;
  scan.category_inverted = scan.category_mask = kInFile;
  scan.category_anyof_mask = scan.return_mask = kPresentOrSwapped;
  return ioctl(pagemap, _IOWR('f', 16, decltype(scan)), &scan);  // It is PAGEMAP_SCAN.
}

// Returns false only if no page of this part of a copy-on-write mapping has been copied. Such a
// page is present or swapped out, and belongs to no file.
bool MayBeWritten(const char* start, size_t size) {
  const Descriptor map(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  if (const int found = ScanForCopiedPage(map.get(), start, size); found >= 0) return found > 0;
  const size_t page = getpagesize();
  std::vector<uint64_t> pages(size / page);  // The file has 8 bytes for each page.
  const auto bytes = static_cast<ssize_t>(pages.size() * sizeof(uint64_t));
  const off_t position = reinterpret_cast<uintptr_t>(start) / page * sizeof(uint64_t);
  if (pread(map.get(), pages.data(), bytes, position) != bytes) return true;
  return std::any_of(pages.begin(), pages.end(), [](uint64_t flags) {
    constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62, kInFile = uint64_t{1} << 61;
    return (flags & kPresentOrSwapped) != 0 && (flags & kInFile) == 0;
  });
}

// Lends the pages of `size` bytes at `offset` in a shadow. Returns null if the shadow cannot be
// mapped, or if another view has one of those pages.
std::shared_ptr<char> Borrow(Memory::Shadow& shadow, const Memory& memory, size_t offset,
                             size_t size) {
  const size_t page = getpagesize();
  const size_t start = offset / page * page, end = (offset + size + page - 1) / page * page;
  FaultCount before;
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
    before = last_fault_count;
  }
  const auto give_back = [&shadow, start, end, before](char*) {
    char* const pages = shadow.mapping.get() + start;
    const FaultCount now = FaultCount::Now();
    const bool written = !now.ShowsNoFaultSince(before) && MayBeWritten(pages, end - start);
    // Pages whose copies could not be dropped are never lent again.
    if (written && madvise(pages, end - start, MADV_DONTNEED) != 0) return;
    const std::lock_guard lock(ProcessMutex());
    shadow.lent.erase(start);
    last_fault_count = now;
  };
  return {shadow.mapping.get() + offset, give_back};
}

}  // namespace

std::shared_ptr<char> GuardForReading(const Buffer& buffer) {
  if (Connection::IsExclusive(buffer)) {
    return {std::shared_ptr<char>(), const_cast<char*>(buffer.data().data())};
  }
  const std::string_view data = buffer.data();
  if (data.size() > kLargestCopiedView) {
    const Memory& memory = Connection::Of(buffer)->memory();
    const size_t offset = Connection::OffsetOf(buffer);
    for (Memory::Shadow& shadow : memory.shadows()) {
      if (auto borrowed = Borrow(shadow, memory, offset, data.size())) return borrowed;
    }
    if (auto window = MapWindow(memory.fd(), offset, data.size(), Access::kCopyOnWrite)) {
      return window;
    }
  }
  return AlignedCopy(data);
}

}  // namespace tfplasma::internal
