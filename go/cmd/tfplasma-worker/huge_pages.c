//go:build cgo

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>

enum { kHugePage = 2 << 20, kLargeTensor = 32 << 20 };

// Stands in for the C library's, with which TensorFlow allocates tensors. That maps each large one
// afresh, and faulting it in by small pages takes longer than most kernels take to fill it.
int posix_memalign(void** memory, size_t alignment, size_t size) {
  if (alignment < sizeof(void*) || (alignment & (alignment - 1)) != 0) return EINVAL;
  const int large = size >= kLargeTensor && alignment <= kHugePage;
  void* const block = memalign(large ? kHugePage : alignment, size);
  if (block == NULL) return ENOMEM;
  if (large) madvise(block, size, MADV_HUGEPAGE);  // Without them it is only slower.
  *memory = block;
  return 0;
}
