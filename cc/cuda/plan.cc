#include "cc/cuda/plan.h"

namespace tfplasma::cuda {
namespace {

uintptr_t Address(const char* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

bool CanJoin(const Step& step, const Segment& next) {
  const bool packable = !step.launches.empty() || step.run.size <= kSmallSegment;
  const uintptr_t offset = Address(next.host) - Address(step.run.host);
  // If `next` lies before the step's end, the unsigned gap wraps round and is too wide.
  return packable && next.size <= kSmallSegment && offset - step.run.size <= kWidestGap &&
         offset + next.size <= kPackSize;
}

void Pack(Step& step, const Segment& segment) {
  if (step.launches.empty() || step.launches.back().count == Moves::kCapacity) {
    step.launches.emplace_back();
  }
  Moves& moves = step.launches.back();
  const auto offset = static_cast<uint32_t>(segment.host - step.run.host);
  moves.items[moves.count++] = {segment.device, offset, static_cast<uint32_t>(segment.size)};
  step.run = {nullptr, step.run.host, offset + segment.size};
}

}  // namespace

std::vector<Step> PlanSteps(const std::vector<Segment>& segments) {
  std::vector<Step> steps;
  for (const Segment& segment : segments) {
    if (segment.size == 0) continue;
    if (steps.empty() || !CanJoin(steps.back(), segment)) {
      steps.push_back({segment, {}});
      continue;
    }
    Step& step = steps.back();
    if (step.launches.empty()) Pack(step, Segment(step.run));
    Pack(step, segment);
  }
  return steps;
}

}  // namespace tfplasma::cuda
