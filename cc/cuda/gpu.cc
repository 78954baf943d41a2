// A Device over CUDA's driver.

#include <unistd.h>

#include <mutex>
#include <string>

#include "cc/cuda/device.h"
#include "cc/cuda/driver.h"
#include "cc/cuda/pack_kernel_ptx.h"

namespace tfplasma::cuda {
namespace {

// Calls the driver's function `name` in this GPU's context.
#define TFPLASMA_CALL(name, ...) InContext("cu" #name, [&] { return driver_.name(__VA_ARGS__); })

class Gpu final : public Device {
 public:
  explicit Gpu(const Driver& driver) : driver_(driver) {}
  ~Gpu() override {
    module_ = nullptr;
    if (context_ != nullptr) driver_.DevicePrimaryCtxRelease(device_);
  }

  // Takes the GPU's primary context, which is also the frameworks'.
  Status Open(int ordinal) {
    TFPLASMA_RETURN_IF_ERROR(driver_.ToStatus("cuDeviceGet", driver_.DeviceGet(&device_, ordinal)));
    TFPLASMA_RETURN_IF_ERROR(driver_.ToStatus("cuDevicePrimaryCtxRetain",
                                              driver_.DevicePrimaryCtxRetain(&context_, device_)));
    return TFPLASMA_CALL(DeviceGetAttribute, &registers_read_only_, kReadOnlyRegistrationAttribute,
                         device_);
  }

  bool RegistersReadOnly() const override { return registers_read_only_ != 0; }

  Result<Resource> Register(char* memory, size_t size, bool writable) override {
    const unsigned flags = kRegisterPortable | (writable ? 0 : kRegisterReadOnly);
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(MemHostRegister, memory, size, flags));
    return Own<void*>(memory, driver_.MemHostUnregister);
  }

  Result<Resource> AllocatePageLocked(size_t size) override {
    void* memory;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(MemHostAlloc, &memory, size, 0));
    return Own(memory, driver_.MemFreeHost);
  }

  Result<Resource> Allocate(size_t size) override {
    DeviceAddress memory;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(MemAlloc, &memory, size));
    return Own(memory, driver_.MemFree);
  }

  Result<Resource> NewStream() override {
    Handle stream;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(StreamCreate, &stream, kNonBlockingStream));
    return Own(stream, driver_.StreamDestroy);
  }

  Status Copy(Direction direction, char* device, char* host, size_t size, Stream stream) override {
    const auto address = reinterpret_cast<DeviceAddress>(device);
    return direction == Direction::kUpload
               ? TFPLASMA_CALL(MemcpyHtoDAsync, address, host, size, stream)
               : TFPLASMA_CALL(MemcpyDtoHAsync, host, address, size, stream);
  }

  Status PackOrUnpack(Direction direction, const Moves& moves, char* packed,
                      Stream stream) override {
    std::call_once(loading_, [this] { loaded_ = LoadKernel(); });
    TFPLASMA_RETURN_IF_ERROR(loaded_);
    void* arguments[] = {&direction, const_cast<Moves*>(&moves), &packed};
    return TFPLASMA_CALL(LaunchKernel, kernel_, moves.count, 1, 1, kThreadsPerMove, 1, 1, 0, stream,
                         arguments, nullptr);
  }

  // The event may be destroyed before it happens: CUDA keeps it for the streams that await it.
  Result<Resource> Record(Stream stream) override {
    Handle event;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(EventCreate, &event, kEventWithoutTiming));
    Resource owned = Own(event, driver_.EventDestroy);
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(EventRecord, event, stream));
    return owned;
  }

  Status Await(Stream stream, const Resource& event) override {
    return TFPLASMA_CALL(StreamWaitEvent, stream, event.get(), 0);
  }

  Result<bool> HasHappened(const Resource& event) override {
    bool happened = false;
    TFPLASMA_RETURN_IF_ERROR(InContext("cuEventQuery", [&] {
      const int result = driver_.EventQuery(event.get());
      happened = result == kSuccess;
      return result == kNotReady ? kSuccess : result;
    }));
    return happened;
  }

  Status Synchronize(Stream stream) override { return TFPLASMA_CALL(StreamSynchronize, stream); }

 private:
  // The driver compiles the kernel for this GPU, and keeps the result in its cache on the disk.
  Status LoadKernel() {
    Handle module;
    TFPLASMA_RETURN_IF_ERROR(TFPLASMA_CALL(ModuleLoadData, &module, kPackKernelPtx));
    module_ = Own(module, driver_.ModuleUnload);
    return TFPLASMA_CALL(ModuleGetFunction, &kernel_, module, kPackKernelName);
  }

  // The thread's own context is restored afterwards, because a framework shares the thread and
  // remembers which context it left there.
  template <typename Function>
  Status InContext(const char* name, const Function& function) const {
    TFPLASMA_RETURN_IF_ERROR(
        driver_.ToStatus("cuCtxPushCurrent", driver_.CtxPushCurrent(context_)));
    const int result = function();
    Handle popped;
    driver_.CtxPopCurrent(&popped);
    return driver_.ToStatus(name, result);
  }

  // Destroying fails only if the context is lost, and then the handle is gone already. A forked
  // child must not call the driver at all.
  template <typename Owned>
  Resource Own(Owned handle, int (*destroy)(Owned)) const {
    return Resource(reinterpret_cast<void*>(handle), [this, handle, destroy](void*) {
      if (getpid() == process_) static_cast<void>(InContext("", [&] { return destroy(handle); }));
    });
  }

  const Driver& driver_;
  const pid_t process_ = getpid();
  int device_ = 0;
  Handle context_ = nullptr;
  int registers_read_only_ = 0;

  std::once_flag loading_;
  Status loaded_;
  Resource module_;
  Handle kernel_ = nullptr;
};

}  // namespace

Result<int> CountGpus() {
  auto driver = Driver::Get();
  if (!driver.ok()) return driver.status();
  int count = 0;
  TFPLASMA_RETURN_IF_ERROR(
      (*driver)->ToStatus("cuDeviceGetCount", (*driver)->DeviceGetCount(&count)));
  return count;
}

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
