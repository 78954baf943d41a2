#include "cc/cuda/driver.h"

#include <dlfcn.h>

#include <string>

namespace tfplasma::cuda {
namespace {

template <typename Function>
Status Find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function != nullptr) return {};
  return Status(Code::kUnavailable, std::string("CUDA's driver is too old: it lacks ") + name);
}

Status Load(Driver& driver) {
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) {
    return Status(Code::kUnavailable, std::string("CUDA's driver is missing: ") + dlerror());
  }
#define TFPLASMA_FIND(name, version, ...) \
  TFPLASMA_RETURN_IF_ERROR(Find(library, "cu" #name version, driver.name));
  TFPLASMA_FOR_EACH_DRIVER_CALL(TFPLASMA_FIND)
#undef TFPLASMA_FIND
  return driver.ToStatus("cuInit", driver.Init(0));
}

}  // namespace

Result<const Driver*> Driver::Get() {
  static Driver driver;
  static const Status& loaded = *new Status(Load(driver));
  if (!loaded.ok()) return loaded;
  return &driver;
}

Status Driver::ToStatus(const char* call, int result) const {
  if (result == kSuccess) return {};
  const char *name = nullptr, *text = nullptr;
  const bool known =
      GetErrorName(result, &name) == kSuccess && GetErrorString(result, &text) == kSuccess;
  return Status(result == kOutOfMemory ? Code::kResourceExhausted : Code::kInternal,
                std::string(call) + ": " +
                    (known ? std::string(name) + ": " + text : "error " + std::to_string(result)));
}

}  // namespace tfplasma::cuda
