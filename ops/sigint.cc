#include "ops/sigint.h"

#include <atomic>
#include <csignal>
#include <mutex>
#include <utility>

#include "ops/host.h"

namespace tfplasma {
namespace {

std::atomic<bool> watching_sigint{false};
std::atomic<uint32_t> sigint_count{0};
std::atomic<int (*)()> sigint_filter{nullptr};
struct sigaction hosts_action;  // It is set once, before CountAndPassOn is first installed.

void CountAndPassOn(int signal, siginfo_t* info, void* context) {
  if (hosts_action.sa_flags & SA_SIGINFO) {
    hosts_action.sa_sigaction(signal, info, context);
  } else {
    hosts_action.sa_handler(signal);
  }
  ++sigint_count;
}

// Puts CountAndPassOn in front of the host's handler. Any other handler is left alone, because it
// may itself pass the signal on to CountAndPassOn.
void WrapHostsHandler() {
  struct sigaction action;
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
      action.sa_sigaction == CountAndPassOn) {
    return;
  }
  static std::once_flag first;
  std::call_once(first, [&] { hosts_action = action; });
  if (action.sa_handler != hosts_action.sa_handler) return;
  action.sa_sigaction = CountAndPassOn;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

SigintWatch::SigintWatch() : seen_(sigint_count) {
  if (watching_sigint) WrapHostsHandler();
}

bool SigintWatch::Interrupted() {
  const uint32_t now = sigint_count;
  if (now == seen_) return false;
  if (const auto interrupts = sigint_filter.load(); interrupts == nullptr || interrupts())
    return true;
  seen_ = now;
  return false;
}

extern "C" TFPLASMA_EXPORT void tfplasma_cancel_waits_on_sigint() {
  watching_sigint = true;
  WrapHostsHandler();
}

extern "C" TFPLASMA_EXPORT void tfplasma_set_sigint_filter(int (*interrupts)()) {
  sigint_filter = interrupts;
}

}  // namespace tfplasma
