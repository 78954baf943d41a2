#include "ops/sigint.h"

#include <atomic>
#include <csignal>

#include "ops/host.h"

namespace tfplasma {
namespace {

std::atomic<uint32_t> count{0};
struct sigaction previous;

void CountAndPassOn(int signal, siginfo_t* info, void* context) {
  if (previous.sa_flags & SA_SIGINFO) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
  ++count;
}

}  // namespace

uint32_t SigintCount() { return count; }

extern "C" TFPLASMA_EXPORT void tfplasma_cancel_waits_on_sigint() {
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
      action.sa_sigaction == CountAndPassOn) {
    return;
  }
  previous = action;
  action.sa_sigaction = CountAndPassOn;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace tfplasma
