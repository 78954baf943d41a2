#include <malloc.h>
#include <sys/mman.h>

enum { kHugePage = 2 << 20, kLargeTensor = 32 << 20 };

// Replaces the C library's aligned_alloc, with which TensorFlow allocates tensors, to put large
// ones in huge pages. The C library maps new memory for each large block, and faulting that in by
// small pages takes longer than most kernels take to fill it.
void* aligned_alloc(size_t alignment, size_t size) {
  if (size < kLargeTensor || alignment > kHugePage) return memalign(alignment, size);
  void* const block = memalign(kHugePage, size);
  // If the advice fails, the block still works and is only slower.
  if (block != NULL) madvise(block, size, MADV_HUGEPAGE);
  return block;
}
