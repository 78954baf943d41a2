// The memory that a guard gives to a user in place of the store's own mappings.

#ifndef TFPLASMA_CC_CLIENT_WINDOW_H_
#define TFPLASMA_CC_CLIENT_WINDOW_H_

#include <memory>
#include <string_view>

#include "cc/client/memory.h"

namespace tfplasma::internal {

// Maps the huge pages in which `size` bytes at `offset` lie, and returns the address of those
// bytes. Returns null if the mapping is refused, or if the process has too many windows.
std::shared_ptr<char> MapWindow(int fd, size_t offset, size_t size, Access access);

// Changes the access of the window at `bytes`, which MapWindow made with the same `fd`, `offset`
// and `size`. Returns false if that is refused.
bool RemapWindow(char* bytes, int fd, size_t offset, size_t size, Access access);

// Returns a 64-byte aligned copy of `bytes` on the heap.
std::shared_ptr<char> AlignedCopy(std::string_view bytes);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_WINDOW_H_
