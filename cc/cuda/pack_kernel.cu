// The packing kernel. After a change here or in moves.h, run `scripts/pack-kernel write`.

#include "cc/cuda/moves.h"

namespace tfplasma::cuda {

static_assert(sizeof(Moves) + 2 * sizeof(void*) <= 4096, "a kernel's arguments are limited");

// One block does each move. Its name is kPackKernelName.
extern "C" __global__ void tfplasma_pack_or_unpack(Direction direction, const Moves moves,
                                                   char* packed) {
  RunMove(direction, moves.items[blockIdx.x], packed, threadIdx.x);
}

}  // namespace tfplasma::cuda
