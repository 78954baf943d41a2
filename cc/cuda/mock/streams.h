// The mock's streams, for the parts that add work to them. The caller holds the mutex.

#ifndef TFPLASMA_CC_CUDA_MOCK_STREAMS_H_
#define TFPLASMA_CC_CUDA_MOCK_STREAMS_H_

#include <functional>

#include "cc/cuda/mock/machine.h"

namespace tfplasma::mock {

// Adds work to a stream. The mock's thread calls `run` later with the mutex held, and not before
// `is_ready`, if that is set, returns true. It fails if there is no such stream.
CUresult Enqueue(CUstream stream, std::function<void()> run, std::function<bool()> is_ready = {});

// Waits for the work that is now on the stream.
CUresult Drain(Call& call, CUstream stream);

// Returns the GPU that the stream belongs to, or kNoGpu if there is no such stream.
int GpuOf(CUstream stream);

}  // namespace tfplasma::mock

#endif  // TFPLASMA_CC_CUDA_MOCK_STREAMS_H_
