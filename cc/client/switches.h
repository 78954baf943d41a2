#ifndef TFPLASMA_CC_CLIENT_SWITCHES_H_
#define TFPLASMA_CC_CLIENT_SWITCHES_H_

#include <strings.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>

namespace tfplasma::internal {

// Returns whether the environment variable `name` says on or off, or `usual` if it is unset or
// empty. Any other value goes to `warn`, and counts as on.
inline bool ReadSwitch(const char* name, bool usual,
                       const std::function<void(std::string_view)>& warn) {
  const char* const setting = std::getenv(name);
  if (setting == nullptr || *setting == '\0') return usual;
  for (const char* word : {"off", "0", "false", "no"}) {
    if (strcasecmp(setting, word) == 0) return false;
  }
  for (const char* word : {"on", "1", "true", "yes"}) {
    if (strcasecmp(setting, word) == 0) return true;
  }
  warn(std::string(name) + " must be on or off, not \"" + setting + "\": it counts as on");
  return true;
}

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_SWITCHES_H_
