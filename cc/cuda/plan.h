// Decides which tensors of a transfer share a copy.

#ifndef TFPLASMA_CC_CUDA_PLAN_H_
#define TFPLASMA_CC_CUDA_PLAN_H_

#include <cstddef>
#include <vector>

#include "cc/cuda/moves.h"

namespace tfplasma::cuda {

// One tensor's bytes: where they are on the device, and where on the host.
struct Segment {
  char* device;
  char* host;
  size_t size;
};

// Segments up to this size are packed, because enqueueing a copy takes about as long as moving
// them.
inline constexpr size_t kSmallSegment = 128 << 10;
// The size of the pack buffer, the device memory through which packed segments pass.
inline constexpr size_t kPackSize = 8 << 20;
// The widest gap between two segments of one copy. It allows for padding. It is less than a page,
// so every byte of a gap lies in a page that is mapped.
inline constexpr size_t kWidestGap = 255;

// One copy of adjacent host bytes. If it has launches of the packing kernel, its device side is the
// pack buffer, and `run.device` is null.
struct Step {
  Segment run;
  std::vector<Moves> launches;
};

// Returns the copies that move the segments, leaving out empty ones. Small segments share a copy if
// they follow each other on the host with only narrow gaps.
std::vector<Step> PlanSteps(const std::vector<Segment>& segments);

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_PLAN_H_
