// Checks driver.h against the toolkit's header. The test passes if it compiles.

#include "cc/cuda/driver.h"

#include <cuda.h>

#include <string_view>
#include <type_traits>

namespace tfplasma::cuda {
namespace {

// Plain<T> is T as driver.h spells it: an int for an enum, and a Handle for an opaque pointer.
template <typename T>
struct Spelling {
  using Type =
      std::conditional_t<std::is_enum_v<T>, int, std::conditional_t<std::is_class_v<T>, void, T>>;
  static_assert(!std::is_enum_v<T> || alignof(std::conditional_t<std::is_enum_v<T>, T, int>) == 4);
};
template <typename T>
using Plain = typename Spelling<T>::Type;
template <typename T>
struct Spelling<T*> {
  using Type = Plain<T>*;
};
template <typename... Parameters>
struct Spelling<CUresult(Parameters...)> {
  using Type = int(Plain<Parameters>...);
};

// cuda.h adds the version by a macro, which is expanded on the way through SYMBOL.
#define QUOTE(name) #name
#define SYMBOL(name) QUOTE(name)
#define CHECK_CALL(name, version, ...)                                               \
  static_assert(std::is_same_v<Plain<decltype(&cu##name)>, decltype(Driver::name)>); \
  static_assert(std::string_view(SYMBOL(cu##name)) == "cu" #name version);
TFPLASMA_FOR_EACH_DRIVER_CALL(CHECK_CALL)

static_assert(kSuccess == CUDA_SUCCESS);
static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(kNotReady == CUDA_ERROR_NOT_READY);
static_assert(kReadOnlyRegistrationAttribute ==
              CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED);
static_assert(kRegisterPortable == CU_MEMHOSTREGISTER_PORTABLE);
static_assert(kRegisterReadOnly == CU_MEMHOSTREGISTER_READ_ONLY);
static_assert(kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kEventWithoutTiming == CU_EVENT_DISABLE_TIMING);

}  // namespace
}  // namespace tfplasma::cuda

int main() {}
