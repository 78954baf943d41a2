// Decides how long to poll before sleeping. go/internal/transport/spin is its counterpart in Go,
// and gives the reasons for these figures.

#ifndef TFPLASMA_CC_CLIENT_SPIN_H_
#define TFPLASMA_CC_CLIENT_SPIN_H_

#include <sched.h>

#include <algorithm>
#include <chrono>

namespace tfplasma::internal {

// Remembers how long its waits took, and polls only while they are short and there are spare cores.
// One thread at a time may use it.
class SpinPolicy {
 public:
  // Polls `ready` for as long as that is worthwhile, and returns true if it does. Otherwise calls
  // `sleep` and returns its result.
  template <typename Ready, typename Sleep>
  bool Await(const Ready& ready, const Sleep& sleep) {
    const auto start = Clock::now();
    if (long_waits_ % kProbePeriod == 0 && start >= paused_until_) {
      auto next_yield = shares_core_ ? start : start + kYieldPeriod;
      for (auto now = start; now - start < kLimit; now = Clock::now()) {
        if (ready()) {
          long_waits_ = 0;
          return true;
        }
        if (now >= next_yield) next_yield = Yield(now);
      }
    }
    const bool result = ready() || sleep();
    long_waits_ = Clock::now() - start < kLimit ? 0 : long_waits_ + 1;
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kLimit{50}, kYieldPeriod{2}, kCrowdedYield{500};
  static constexpr std::chrono::milliseconds kShortestPause{1}, kLongestPause{128};
  static constexpr unsigned kProbePeriod = 8;

  // Offers the core to other threads, and returns when to do so again.
  Clock::time_point Yield(Clock::time_point before) {
    sched_yield();
    const auto after = Clock::now();
    shares_core_ = after - before > kYieldPeriod;
    if (after - before > kCrowdedYield) {
      const bool still_crowded = before - paused_until_ < 4 * kShortestPause;
      pause_ = still_crowded ? std::min(2 * pause_, kLongestPause) : kShortestPause;
      paused_until_ = after + pause_;
    }
    return shares_core_ ? after : after + kYieldPeriod;
  }

  unsigned long_waits_ = 0;
  bool shares_core_ = false;
  std::chrono::milliseconds pause_ = kShortestPause;
  Clock::time_point paused_until_;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_SPIN_H_
