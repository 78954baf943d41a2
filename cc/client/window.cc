#include "cc/client/window.h"

#include <atomic>
#include <new>

#include "cc/client/layout.h"
#include "cc/copy/copy.h"

namespace tfplasma::internal {
namespace {

// Linux allows a process about 65,000 mappings, and a window takes three.
constexpr int kMostWindows = 4096;

std::atomic<int> open_windows{0};

size_t WindowSize(size_t offset, size_t size) {
  return (offset % kHugePage + size + kHugePage - 1) / kHugePage * kHugePage;
}

}  // namespace

std::shared_ptr<char> MapWindow(int fd, size_t offset, size_t size, Access access) {
  if (open_windows >= kMostWindows) return nullptr;
  const size_t skipped = offset % kHugePage;
  auto mapping = Map(fd, offset - skipped, WindowSize(offset, size), access);
  if (!mapping.ok()) return nullptr;
  ++open_windows;
  char* const bytes = mapping->get() + skipped;
  return {bytes, [kept = std::move(*mapping)](char*) { --open_windows; }};
}

bool RemapWindow(char* bytes, int fd, size_t offset, size_t size, Access access) {
  const size_t skipped = offset % kHugePage;
  return MapAt(bytes - skipped, fd, offset - skipped, WindowSize(offset, size), access);
}

std::shared_ptr<char> AlignedCopy(std::string_view bytes) {
  constexpr std::align_val_t alignment{kAlignment};
  std::shared_ptr<char> copy(static_cast<char*>(operator new(bytes.size(), alignment)),
                             [=](char* memory) { operator delete(memory, alignment); });
  Copy(copy.get(), bytes.data(), bytes.size());
  return copy;
}

}  // namespace tfplasma::internal
