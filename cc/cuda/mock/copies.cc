// The mock's copies and fills. Their memory is checked at the call, and again when they run.

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

#include "cc/cuda/mock/memory.h"
#include "cc/cuda/mock/streams.h"

namespace tfplasma::mock {
namespace {

CUresult OutsideAnAllocation() {
  return Violation(CUDA_ERROR_INVALID_VALUE, "a copy or fill is outside its GPU's allocations");
}

CUresult CopyWithHost(bool upload, CUdeviceptr device, char* host, size_t size, CUstream stream) {
  Call call;
  MOCK_RETURN_IF_ERROR(call.Admit("a copy"));
  if (size == 0) return CUDA_SUCCESS;
  const int gpu = GpuOf(stream);
  if (DeviceBytes(device, size, gpu) == nullptr) return OutsideAnAllocation();
  const HostRange range = DescribeHost(host, size, gpu);
  if (range.kind == HostRange::kPartlyLocked) {
    return Violation(CUDA_ERROR_INVALID_VALUE, "a copy's host memory is only partly page-locked");
  }
  if (!upload && !range.writable) {
    return Violation(CUDA_ERROR_INVALID_VALUE, "a copy writes to a read-only registration");
  }
  const bool pageable = range.kind == HostRange::kPageable;
  Count(upload ? "uploads" : "downloads");
  Count(upload ? "uploads_bytes" : "downloads_bytes", size);
  Count("pageable_copies", pageable);
  Count("copies_from_registered", range.kind == HostRange::kRegistered);

  // A pageable upload has read its bytes when it returns, and a pageable download has written them.
  const auto staged = upload && pageable ? std::make_shared<std::string>(host, size) : nullptr;
  MOCK_RETURN_IF_ERROR(Enqueue(stream, [=] {
    char* const bytes = DeviceBytes(device, size, gpu);
    if (bytes == nullptr || (!pageable && DescribeHost(host, size, gpu).serial != range.serial)) {
      Fault("memory was freed or unregistered before its copy ran");
    } else if (upload) {
      std::memcpy(bytes, staged ? staged->data() : host, size);
    } else {
      std::memcpy(host, bytes, size);
    }
  }));
  return pageable && !upload ? Drain(call, stream) : CUDA_SUCCESS;
}

template <typename Word>
CUresult Fill(CUdeviceptr device, Word value, size_t count, CUstream stream) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit("a fill"));
  if (count == 0) return CUDA_SUCCESS;
  if (DeviceBytes(device, count * sizeof(Word), GpuOf(stream)) == nullptr) {
    return OutsideAnAllocation();
  }
  return Enqueue(stream, [=] {
    char* const bytes = DeviceBytes(device, count * sizeof(Word), kNoGpu);
    if (bytes == nullptr) return Fault("memory was freed before its fill ran");
    std::fill_n(reinterpret_cast<Word*>(bytes), count, value);
  });
}

}  // namespace

extern "C" {

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return CopyWithHost(true, to, static_cast<char*>(const_cast<void*>(from)), size, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return CopyWithHost(false, from, static_cast<char*>(to), size, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  if (size == 0) return CUDA_SUCCESS;
  const auto both_exist = [=] {
    return DeviceBytes(to, size, kNoGpu) != nullptr && DeviceBytes(from, size, kNoGpu) != nullptr;
  };
  if (!both_exist()) return OutsideAnAllocation();
  const auto run = [=] {
    if (!both_exist()) return Fault("memory was freed before its copy ran");
    std::memmove(DeviceBytes(to, size, kNoGpu), DeviceBytes(from, size, kNoGpu), size);
  };
  return Enqueue(stream, run, [] { return !Setting("computing"); });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t size,
                           CUstream stream) {
  return cuMemcpyDtoDAsync(to, from, size, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr device, unsigned char value, size_t count, CUstream stream) {
  return Fill(device, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr device, unsigned value, size_t count, CUstream stream) {
  return Fill(device, value, count, stream);
}
}

}  // namespace tfplasma::mock
