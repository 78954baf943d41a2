// A Device over CUDA's driver.

#include <mutex>
#include <string>

#include "cc/cuda/device.h"
#include "cc/cuda/driver.h"

namespace tfplasma::cuda {
namespace {

// The build makes this file from pack_kernel.cu. It defines the array kPackKernelImage.
#include "cc/cuda/pack_kernel.inc"

// Calls the driver's function `name` in this GPU's context.
#define TFPLASMA_CALL(name, ...) InContext(#name, [&] { return driver_.name(__VA_ARGS__); })

class Gpu final : public Device {
 public:
  explicit Gpu(const Driver& driver) : driver_(driver) {}
  ~Gpu() override {
    module_ = nullptr;
    if (context_ != nullptr) driver_.cuDevicePrimaryCtxRelease(device_);
  }

  // Takes the GPU's primary context, which is also TensorFlow's.
  Status Open(int ordinal) {
    TFPLASMA_RETURN_IF_ERROR(
        driver_.ToStatus("cuDeviceGet", driver_.cuDeviceGet(&device_, ordinal)));
    TFPLASMA_RETURN_IF_ERROR(driver_.ToStatus(
        "cuDevicePrimaryCtxRetain", driver_.cuDevicePrimaryCtxRetain(&context_, device_)));
    return TFPLASMA_CALL(cuDeviceGetAttribute, &registers_read_only_,
                         CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, device_);
  }

  bool RegistersReadOnly() const override { return registers_read_only_ != 0; }

  Result<Resource> Register(char* memory, size_t size, bool writable) override {
    const unsigned flags =
        CU_MEMHOSTREGISTER_PORTABLE | (writable ? 0 : CU_MEMHOSTREGISTER_READ_ONLY);
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(cuMemHostRegister, memory, size, flags));
    return Own(static_cast<void*>(memory), driver_.cuMemHostUnregister);
  }

  Result<Resource> AllocatePageLocked(size_t size) override {
    void* memory;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(cuMemHostAlloc, &memory, size, 0));
    return Own(memory, driver_.cuMemFreeHost);
  }

  Result<Resource> Allocate(size_t size) override {
    CUdeviceptr memory;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(cuMemAlloc, &memory, size));
    return Own(memory, driver_.cuMemFree);
  }

  Result<Resource> NewStream() override {
    CUstream stream;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
    return Own(stream, driver_.cuStreamDestroy);
  }

  Status Copy(Direction direction, char* device, char* host, size_t size, Stream stream) override {
    const auto address = reinterpret_cast<CUdeviceptr>(device);
    return direction == Direction::kUpload
               ? TFPLASMA_CALL(cuMemcpyHtoDAsync, address, host, size, Cast(stream))
               : TFPLASMA_CALL(cuMemcpyDtoHAsync, host, address, size, Cast(stream));
  }

  Status PackOrUnpack(Direction direction, const Moves& moves, char* packed,
                      Stream stream) override {
    std::call_once(loading_, [this] { loaded_ = LoadKernel(); });
    TFPLASMA_RETURN_IF_ERROR(loaded_);
    void* arguments[] = {&direction, const_cast<Moves*>(&moves), &packed};
    return TFPLASMA_CALL(cuLaunchKernel, kernel_, moves.count, 1, 1, kThreadsPerMove, 1, 1, 0,
                         Cast(stream), arguments, nullptr);
  }

  // The event may be destroyed before it happens: CUDA keeps it for the streams that await it.
  Result<Resource> Record(Stream stream) override {
    CUevent event;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING));
    Resource owned = Own(event, driver_.cuEventDestroy);
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(cuEventRecord, event, Cast(stream)));
    return owned;
  }

  Status Await(Stream stream, const Resource& event) override {
    return TFPLASMA_CALL(cuStreamWaitEvent, Cast(stream), Cast(event), 0);
  }

  Result<bool> HasHappened(const Resource& event) override {
    bool happened = false;
    TFPLASMA_RETURN_IF_ERROR(InContext("cuEventQuery", [&] {
      const CUresult result = driver_.cuEventQuery(Cast(event));
      happened = result == CUDA_SUCCESS;
      return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
    }));
    return happened;
  }

  Status Synchronize(Stream stream) override {
    return TFPLASMA_CALL(cuStreamSynchronize, Cast(stream));
  }

 private:
  static CUstream Cast(Stream stream) { return static_cast<CUstream>(stream); }
  static CUevent Cast(const Resource& event) { return static_cast<CUevent>(event.get()); }

  // It fails if the image has no code that this GPU and its driver can run.
  Status LoadKernel() {
    CUmodule module;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(cuModuleLoadData, &module, kPackKernelImage));
    module_ = Own(module, driver_.cuModuleUnload);
    return TFPLASMA_CALL(cuModuleGetFunction, &kernel_, module, kPackKernelName);
  }

  // The thread's own context is restored afterwards, because TensorFlow shares the thread and
  // remembers which context it left there.
  template <typename Function>
  Status InContext(const char* name, const Function& function) const {
    TFPLASMA_RETURN_IF_ERROR(
        driver_.ToStatus("cuCtxPushCurrent", driver_.cuCtxPushCurrent(context_)));
    const CUresult result = function();
    CUcontext popped;
    driver_.cuCtxPopCurrent(&popped);
    return driver_.ToStatus(name, result);
  }

  // Destroying fails only if the context is lost, and then the handle is gone already.
  template <typename Handle>
  Resource Own(Handle handle, CUresult (*destroy)(Handle)) const {
    return Resource(reinterpret_cast<void*>(handle), [this, handle, destroy](void*) {
      static_cast<void>(InContext("", [&] { return destroy(handle); }));
    });
  }

  const Driver& driver_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  int registers_read_only_ = 0;

  std::once_flag loading_;
  Status loaded_;
  Resource module_;
  CUfunction kernel_ = nullptr;
};

}  // namespace

Result<std::unique_ptr<Device>> OpenGpu(int ordinal) {
  auto driver = Driver::Get();
  auto gpu = driver.ok() ? std::make_unique<Gpu>(**driver) : nullptr;
  if (const Status status = driver.ok() ? gpu->Open(ordinal) : driver.status(); !status.ok()) {
    return Status(Code::kUnavailable,
                  "cannot open GPU " + std::to_string(ordinal) + ": " + status.message());
  }
  return std::unique_ptr<Device>(std::move(gpu));
}

}  // namespace tfplasma::cuda
