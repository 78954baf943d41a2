// The mock's modules and launches. It knows one kernel, whose body it runs on the host.

#include <cstring>
#include <map>
#include <string_view>

#include "cc/cuda/mock/memory.h"
#include "cc/cuda/mock/streams.h"
#include "cc/cuda/moves.h"

namespace tfplasma::mock {
namespace {

// The start of nvcc's "fat binary", and of each of the images in it.
struct FatBinary {
  static constexpr uint32_t kMagic = 0xBA55ED50;

  uint32_t magic;
  uint16_t version, header_size;
  uint64_t images_size;
};

struct Image {
  static constexpr uint16_t kPtx = 1;

  uint16_t kind, version;
  uint32_t header_size;
  uint64_t code_size;
  uint32_t unused[3];
  uint32_t capability;
};

struct Module {
  int gpu;
  std::string_view code;
};

// A module's one function has the same handle as the module.
uintptr_t last_handle = 0;
auto& modules = *new std::map<const void*, Module>;

// Machine code runs on later GPUs of its own major version, and PTX on all later GPUs.
bool Fits(const Image& image) {
  const int64_t capability = Setting("capability");
  return image.capability <= capability &&
         (image.kind == Image::kPtx || image.capability / 10 == capability / 10);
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
  const auto& binary = *static_cast<const FatBinary*>(data);
  if (binary.magic != FatBinary::kMagic) return CUDA_ERROR_INVALID_IMAGE;
  const char* at = static_cast<const char*>(data) + binary.header_size;
  for (const char* const end = at + binary.images_size; at < end;) {
    Image image;
    std::memcpy(&image, at, sizeof(image));
    const std::string_view code(at + image.header_size, image.code_size);
    if (Fits(image)) {
      *module = reinterpret_cast<CUmodule>(++last_handle);
      modules[*module] = {CurrentGpu(), code};
      return CUDA_SUCCESS;
    }
    at = code.data() + code.size();
  }
  return CUDA_ERROR_NO_BINARY_FOR_GPU;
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
