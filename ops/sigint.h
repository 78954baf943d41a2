#ifndef TFPLASMA_OPS_SIGINT_H_
#define TFPLASMA_OPS_SIGINT_H_

#include <cstdint>

namespace tfplasma {

// Counts the signals since tfplasma_cancel_waits_on_sigint.
uint32_t SigintCount();

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_SIGINT_H_
