// Copies large buffers at the speed of memory.

#ifndef TFPLASMA_CC_COPY_COPY_H_
#define TFPLASMA_CC_COPY_COPY_H_

#include <cstddef>

namespace tfplasma {

// Copies `size` bytes, which must not overlap. Unlike memcpy, a large copy uses several threads,
// and streaming stores, which bypass the cache. It is thread-safe, and works in a forked child.
// The pointers may be null if `size` is 0.
void Copy(void* to, const void* from, size_t size);

}  // namespace tfplasma

#endif  // TFPLASMA_CC_COPY_COPY_H_
