#ifndef TFPLASMA_CC_CLIENT_WAIT_H_
#define TFPLASMA_CC_CLIENT_WAIT_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string_view>

namespace tfplasma {

// Says when a call should stop waiting. By default it never does.
//
// When the wait ends, the call asks the store to cancel the request, and then reports the store's
// answer. So a call that returns an error has had no effect, unless the store failed to answer
// within `grace`. A write then fails with kUnavailable, and not with kDeadlineExceeded.
struct Wait {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterruptPeriod{20};
  static constexpr std::chrono::seconds kDefaultGrace{1};
  // Timeouts are cut to this length, because a much longer one would overflow the clock.
  static constexpr std::chrono::milliseconds kCentury = std::chrono::hours(100 * 365 * 24);

  // Returns a Wait whose deadline is `timeout` milliseconds from now. If `timeout` is negative, it
  // has no deadline.
  static Wait Milliseconds(int64_t timeout) {
    Wait wait;
    if (timeout >= 0) {
      wait.deadline = Clock::now() + std::min(std::chrono::milliseconds(timeout), kCentury);
    }
    return wait;
  }

  Clock::time_point deadline = Clock::time_point::max();
  // If this is set, the waiting thread calls it every kInterruptPeriod, with no lock held.
  // Returning true ends the wait.
  std::function<bool()> interrupted;
  // How long after the deadline the call still waits for the store's answer.
  Clock::duration grace = kDefaultGrace;
  // The waiting thread calls it, with no lock held, for each warning that the store gives about
  // the call. If it is not set, warnings go to standard error.
  std::function<void(std::string_view)> warn = nullptr;
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_WAIT_H_
