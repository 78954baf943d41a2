// The packing kernel. nvcc makes an image of it for each family of GPUs, which gpu.cc embeds.

#include "cc/cuda/moves.h"

// Without this mark, each thread would copy all the moves. GPUs before sm_70 do not have it.
#if __CUDA_ARCH__ >= 700
#define TFPLASMA_IN_PLACE __grid_constant__
#else
#define TFPLASMA_IN_PLACE
#endif

namespace tfplasma::cuda {

static_assert(sizeof(Moves) + 2 * sizeof(void*) <= 4096, "a kernel's arguments are limited");

// One block does each move. Its name is kPackKernelName.
extern "C" __global__ void tfplasma_pack_or_unpack(Direction direction,
                                                   const TFPLASMA_IN_PLACE Moves moves,
                                                   char* packed) {
  RunMove(direction, moves.items[blockIdx.x], packed, threadIdx.x);
}

}  // namespace tfplasma::cuda
