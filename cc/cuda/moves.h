// The packing kernel gathers small tensors into one buffer on the device, or scatters them from it,
// so that they cross to or from the host in one copy. This file has the kernel's body. The host can
// run it too, which is how it is tested with no GPU.

#ifndef TFPLASMA_CC_CUDA_MOVES_H_
#define TFPLASMA_CC_CUDA_MOVES_H_

#include <cstdint>

#ifdef __CUDACC__
#define TFPLASMA_ANYWHERE __host__ __device__
#else
#define TFPLASMA_ANYWHERE
#endif

namespace tfplasma::cuda {

enum class Direction { kUpload, kDownload };

// A small tensor, and its place among the packed bytes.
struct Move {
  char* device;
  uint32_t offset;
  uint32_t size;
};

// The moves of one launch of the kernel. They are passed by value, so no memory must outlive the
// launch, but CUDA limits a kernel's arguments to 4 KiB.
struct Moves {
  static constexpr uint32_t kCapacity = 250;

  uint32_t count = 0;
  Move items[kCapacity];
};

inline constexpr uint32_t kThreadsPerMove = 256;
inline constexpr char kPackKernelName[] = "tfplasma_pack_or_unpack";

template <int kWidth>
struct __attribute__((aligned(kWidth), may_alias)) Word {
  char bytes[kWidth];
};

template <int kWidth>
TFPLASMA_ANYWHERE void CopyShare(char* to, const char* from, uint32_t size, uint32_t thread) {
  const uint32_t words = size / kWidth;
  for (uint32_t i = thread; i < words; i += kThreadsPerMove) {
    reinterpret_cast<Word<kWidth>*>(to)[i] = reinterpret_cast<const Word<kWidth>*>(from)[i];
  }
  if (const uint32_t last = words * kWidth + thread; last < size) to[last] = from[last];
}

// Does the part of a move that falls to `thread`, in the widest words that both addresses allow.
TFPLASMA_ANYWHERE inline void RunMove(Direction direction, const Move& move, char* packed,
                                      uint32_t thread) {
  char* const to = direction == Direction::kUpload ? move.device : packed + move.offset;
  const char* const from = direction == Direction::kUpload ? packed + move.offset : move.device;
  const uintptr_t both = reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from);
  if (both % 16 == 0) {
    CopyShare<16>(to, from, move.size, thread);
  } else if (both % 4 == 0) {
    CopyShare<4>(to, from, move.size, thread);
  } else {
    CopyShare<1>(to, from, move.size, thread);
  }
}

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_MOVES_H_
