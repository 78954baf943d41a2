// A Device over the CUDA runtime. The runtime is linked statically, and finds the driver only when
// it is first called.

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <string>

#include "cc/cuda/device.h"

namespace tfplasma::cuda {
namespace {

static_assert(sizeof(Moves) + 2 * sizeof(void*) <= 4096, "a kernel's arguments are limited");

// One block does each move. Without __grid_constant__, each thread would copy all of `moves`.
__global__ void ShuffleKernel(Direction direction, const __grid_constant__ Moves moves,
                              char* packed) {
  RunMove(direction, moves.items[blockIdx.x], packed, threadIdx.x);
}

Status ToStatus(const char* call, cudaError_t error) {
  if (error == cudaSuccess) return {};
  return Status(
      error == cudaErrorMemoryAllocation ? Code::kResourceExhausted : Code::kInternal,
      std::string(call) + ": " + cudaGetErrorName(error) + ": " + cudaGetErrorString(error));
}

// Puts a thread's context back as it was, for TensorFlow, which shares the thread. cudaSetDevice
// cannot do that: for a thread that had none, it would make one on GPU 0.
class ContextKeeper {
 public:
  ContextKeeper() : kept_(Get() != nullptr && Set() != nullptr && Get()(&context_) == 0) {}
  ContextKeeper(const ContextKeeper&) = delete;
  ~ContextKeeper() {
    if (kept_) Set()(context_);
  }

 private:
  using Getter = int (*)(void**);
  using Setter = int (*)(void*);

  static void* InDriver(const char* name) {
    void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    return driver == nullptr ? nullptr : dlsym(driver, name);
  }
  static Getter Get() {
    static const auto function = reinterpret_cast<Getter>(InDriver("cuCtxGetCurrent"));
    return function;
  }
  static Setter Set() {
    static const auto function = reinterpret_cast<Setter>(InDriver("cuCtxSetCurrent"));
    return function;
  }

  void* context_ = nullptr;
  const bool kept_;
};

class Gpu final : public Device {
 public:
  explicit Gpu(int ordinal) : ordinal_(ordinal) {}

  Status Open() {
    return Call("cudaDeviceGetAttribute", [&] {
      return cudaDeviceGetAttribute(&registers_read_only_, cudaDevAttrHostRegisterReadOnlySupported,
                                    ordinal_);
    });
  }

  Result<Resource> Register(char* memory, size_t size, bool writable) override {
    if (!writable && !registers_read_only_) {
      return Status(Code::kUnimplemented, "this GPU cannot register read-only memory");
    }
    const unsigned flags = cudaHostRegisterPortable | (writable ? 0 : cudaHostRegisterReadOnly);
    return Make<void*>("cudaHostRegister", cudaHostUnregister, [&](void** made) {
      *made = memory;
      return cudaHostRegister(memory, size, flags);
    });
  }

  Result<Resource> AllocatePinned(size_t size) override {
    return Make<void*>("cudaHostAlloc", cudaFreeHost, [&](void** made) {
      return cudaHostAlloc(made, size, cudaHostAllocDefault);
    });
  }

  Result<Resource> Allocate(size_t size) override {
    return Make<void*>("cudaMalloc", cudaFree, [&](void** made) { return cudaMalloc(made, size); });
  }

  Result<Resource> NewStream() override {
    return Make<cudaStream_t>("cudaStreamCreate", cudaStreamDestroy, [](cudaStream_t* made) {
      return cudaStreamCreateWithFlags(made, cudaStreamNonBlocking);
    });
  }

  Status Copy(Direction direction, char* device, char* host, size_t size, Stream stream) override {
    return Call("cudaMemcpyAsync", [&] {
      return direction == Direction::kUpload
                 ? cudaMemcpyAsync(device, host, size, cudaMemcpyHostToDevice, Cast(stream))
                 : cudaMemcpyAsync(host, device, size, cudaMemcpyDeviceToHost, Cast(stream));
    });
  }

  Status Shuffle(Direction direction, const Moves& moves, char* packed, Stream stream) override {
    void* arguments[] = {&direction, const_cast<Moves*>(&moves), &packed};
    return Call("cudaLaunchKernel", [&] {
      return cudaLaunchKernel(ShuffleKernel, moves.count, kThreadsPerMove, arguments, 0,
                              Cast(stream));
    });
  }

  // The event may be destroyed before it happens: CUDA keeps it for the streams that await it.
  Result<Resource> Record(Stream stream) override {
    auto event = Make<cudaEvent_t>("cudaEventCreate", cudaEventDestroy, [](cudaEvent_t* made) {
      return cudaEventCreateWithFlags(made, cudaEventDisableTiming);
    });
    if (!event.ok()) return event;
    const Status status =
        Call("cudaEventRecord", [&] { return cudaEventRecord(Cast(*event), Cast(stream)); });
    return status.ok() ? event : status;
  }

  Status Await(Stream stream, const Resource& event) override {
    return Call("cudaStreamWaitEvent",
                [&] { return cudaStreamWaitEvent(Cast(stream), Cast(event), 0); });
  }

  Result<bool> HasHappened(const Resource& event) override {
    bool happened = false;
    const Status status = Call("cudaEventQuery", [&] {
      const cudaError_t error = cudaEventQuery(Cast(event));
      happened = error == cudaSuccess;
      return error == cudaErrorNotReady ? cudaSuccess : error;
    });
    return status.ok() ? Result<bool>(happened) : status;
  }

  Status Synchronize(Stream stream) override {
    return Call("cudaStreamSynchronize", [&] { return cudaStreamSynchronize(Cast(stream)); });
  }

 private:
  static cudaStream_t Cast(Stream stream) { return static_cast<cudaStream_t>(stream); }
  static cudaEvent_t Cast(const Resource& event) { return static_cast<cudaEvent_t>(event.get()); }

  // Calls `function` in the GPU's primary context, which is also TensorFlow's.
  template <typename Function>
  Status Call(const char* name, const Function& function) const {
    const ContextKeeper keeper;
    const Status selected = ToStatus("cudaSetDevice", cudaSetDevice(ordinal_));
    return selected.ok() ? ToStatus(name, function()) : selected;
  }

  template <typename Handle, typename Function>
  Result<Resource> Make(const char* name, cudaError_t (*destroy)(Handle),
                        const Function& make) const {
    Handle handle = nullptr;
    if (Status status = Call(name, [&] { return make(&handle); }); !status.ok()) return status;
    // Destroying fails only once the context is lost, and all that it had with it.
    return Resource(handle, [this, destroy](Handle made) {
      static_cast<void>(Call("", [&] { return destroy(made); }));
    });
  }

  const int ordinal_;
  int registers_read_only_ = 0;
};

}  // namespace

Result<std::unique_ptr<Device>> OpenGpu(int ordinal) {
  auto gpu = std::make_unique<Gpu>(ordinal);
  if (const Status status = gpu->Open(); !status.ok()) {
    return Status(Code::kUnavailable,
                  "cannot open GPU " + std::to_string(ordinal) + ": " + status.message());
  }
  return std::unique_ptr<Device>(std::move(gpu));
}

}  // namespace tfplasma::cuda
