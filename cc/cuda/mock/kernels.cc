// The mock's modules and launches. It knows one kernel, whose body it runs on the host.

#include <cstdlib>
#include <map>
#include <string_view>

#include "cc/cuda/mock/memory.h"
#include "cc/cuda/mock/streams.h"
#include "cc/cuda/moves.h"

namespace tfplasma::mock {
namespace {

// This is what the oldest driver of CUDA 12 can compile.
constexpr double kNewestPtx = 8.0;

struct Module {
  int gpu;
  std::string_view code;
};

// A module's one function has the same handle as the module.
uintptr_t last_handle = 0;
auto& modules = *new std::map<const void*, Module>;

// Returns the number that follows `label` in PTX, or 0.
double NumberAfter(std::string_view ptx, std::string_view label) {
  const size_t at = ptx.find(label);
  return at == std::string_view::npos ? 0 : std::atof(&ptx[at + label.size()]);
}

void RunPackKernel(int gpu, cuda::Direction direction, const cuda::Moves& moves, CUdeviceptr packed,
                   unsigned blocks, unsigned threads) {
  for (unsigned block = blocks; block-- > 0;) {
    const cuda::Move& move = moves.items[block];
    char* const tensor = DeviceBytes(reinterpret_cast<CUdeviceptr>(move.device), move.size, gpu);
    char* const place = DeviceBytes(packed + move.offset, move.size, gpu);
    if (tensor == nullptr || place == nullptr) {
      return Fault("a kernel ran outside its GPU's allocations");
    }
    for (unsigned thread = threads; thread-- > 0;) {
      cuda::RunMove(direction, {tensor, 0, move.size}, place, thread);
    }
  }
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* data) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  Count("module_loads");
  const std::string_view ptx = static_cast<const char*>(data);
  const double version = NumberAfter(ptx, ".version "), target = NumberAfter(ptx, ".target sm_");
  if (version == 0 || target == 0) return CUDA_ERROR_INVALID_IMAGE;
  if (version > kNewestPtx) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  if (target > Setting("capability")) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  *module = reinterpret_cast<CUmodule>(++last_handle);
  modules[*module] = {CurrentGpu(), ptx};
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  const Call call;
  if (modules.erase(module) == 1) return CUDA_SUCCESS;
  return Violation(CUDA_ERROR_INVALID_HANDLE, "a module is unloaded twice");
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const Call call;
  // TensorFlow's generated kernels go on even if their module did not load.
  if (modules.count(module) == 0 && Setting("skip_other_kernels")) {
    *function = nullptr;
    return CUDA_SUCCESS;
  }
  if (modules.count(module) == 0) return Violation(CUDA_ERROR_INVALID_HANDLE, "no such module");
  if (name != std::string_view(cuda::kPackKernelName) ||
      modules[module].code.find(name) == std::string_view::npos) {
    return CUDA_ERROR_NOT_FOUND;
  }
  *function = reinterpret_cast<CUfunction>(module);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream stream, void** arguments, void**) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  if (Setting("refuse_launches")) return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  if (modules.count(function) == 0 && Setting("skip_other_kernels")) return CUDA_SUCCESS;
  const int gpu = GpuOf(stream);
  if (modules.count(function) == 0 || modules[function].gpu != gpu) {
    return Violation(CUDA_ERROR_INVALID_HANDLE, "a kernel is not loaded in its stream's context");
  }
  if (blocks == 0 || blocks > cuda::Moves::kCapacity || threads == 0 || threads > 1024) {
    return Violation(CUDA_ERROR_INVALID_VALUE, "a launch has an impossible size");
  }
  Count("launches");
  // The arguments are copied at the launch.
  return Enqueue(stream, [=, direction = *static_cast<cuda::Direction*>(arguments[0]),
                          moves = *static_cast<cuda::Moves*>(arguments[1]),
                          packed = *static_cast<CUdeviceptr*>(arguments[2])] {
    RunPackKernel(gpu, direction, moves, packed, blocks, threads);
  });
}
}

}  // namespace tfplasma::mock
