#include <malloc.h>
#include <sys/mman.h>

enum { kHugePage = 2 << 20, kLargeTensor = 32 << 20 };

// Stands in for the C library's, with which TensorFlow allocates tensors. That maps each large one
// afresh, and faulting it in by small pages takes longer than most kernels take to fill it.
void* aligned_alloc(size_t alignment, size_t size) {
  if (size < kLargeTensor || alignment > kHugePage) return memalign(alignment, size);
  void* const block = memalign(kHugePage, size);
  if (block != NULL) madvise(block, size, MADV_HUGEPAGE);  // Without them it is only slower.
  return block;
}
