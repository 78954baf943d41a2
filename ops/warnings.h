#ifndef TFPLASMA_OPS_WARNINGS_H_
#define TFPLASMA_OPS_WARNINGS_H_

#include <string_view>

namespace tfplasma {

// Passes a warning to the host's handler, or else prints it. The caller must hold no mutex.
void Warn(std::string_view text);

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_WARNINGS_H_
