// Decides which tensors of a transfer share a copy.

#ifndef TFPLASMA_CC_CUDA_PLAN_H_
#define TFPLASMA_CC_CUDA_PLAN_H_

#include <cstddef>
#include <vector>

#include "cc/cuda/moves.h"

namespace tfplasma::cuda {

// A tensor's bytes on either side.
struct Segment {
  char* device;
  char* host;
  size_t size;
};

// Enqueueing a copy takes about as long as moving this many bytes.
inline constexpr size_t kSmallSegment = 128 << 10;
inline constexpr size_t kPackSize = 8 << 20;
// Wide enough for padding. Since it is under a page, a gap between two segments is mapped.
inline constexpr size_t kWidestGap = 255;

// One run of host bytes. If it has launches it passes through the pack, and `device` is null.
struct Step {
  Segment run;
  std::vector<Moves> launches;
};

// Leaves out empty segments. Small ones are packed while they ascend with narrow gaps.
std::vector<Step> PlanSteps(const std::vector<Segment>& segments);

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_PLAN_H_
