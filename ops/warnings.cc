#include "ops/warnings.h"

#include <atomic>
#include <cstdio>
#include <string>

#include "ops/host.h"

namespace tfplasma {
namespace {

std::atomic<void (*)(const char*)> warning_handler{nullptr};

}  // namespace

void Warn(std::string_view text) {
  const std::string terminated(text);
  if (const auto warn = warning_handler.load()) return warn(terminated.c_str());
  std::fprintf(stderr, "tfplasma: %s\n", terminated.c_str());
}

extern "C" TFPLASMA_EXPORT void tfplasma_set_warning_handler(void (*warn)(const char*)) {
  warning_handler = warn;
}

}  // namespace tfplasma
