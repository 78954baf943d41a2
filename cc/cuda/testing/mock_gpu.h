#ifndef TFPLASMA_CC_CUDA_TESTING_MOCK_GPU_H_
#define TFPLASMA_CC_CUDA_TESTING_MOCK_GPU_H_

#include <initializer_list>
#include <memory>
#include <utility>

#include "cc/cuda/mock/controls.h"
#include "cc/cuda/testing/scratch_file.h"

namespace tfplasma::cuda {

using MockSettings = std::initializer_list<std::pair<const char*, int64_t>>;

// Resets the mock driver, gives it these settings, and opens its first GPU.
inline std::unique_ptr<Device> OpenMockGpu(MockSettings settings = {}) {
  mock_cuda_reset();
  for (const auto& [name, value] : settings) mock_cuda_set(name, value);
  return Must(OpenGpu(0));
}

inline void Pause(bool paused) { mock_cuda_set("paused", paused); }

inline int64_t Copies() { return mock_cuda_count("uploads") + mock_cuda_count("downloads"); }

// Returns whether every call has kept the driver's rules, and every copy was of page-locked memory.
inline bool KeptTheRules() {
  return *mock_cuda_violation() == 0 && mock_cuda_count("pageable_copies") == 0;
}

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_TESTING_MOCK_GPU_H_
