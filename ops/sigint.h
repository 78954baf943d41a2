#ifndef TFPLASMA_OPS_SIGINT_H_
#define TFPLASMA_OPS_SIGINT_H_

#include <cstdint>

namespace tfplasma {

// Notices the Ctrl-Cs that come after it was made, if the host has asked for that.
class SigintWatch {
 public:
  SigintWatch();

  // Returns whether a wait should end.
  bool Interrupted();

 private:
  uint32_t seen_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_SIGINT_H_
