#ifndef TFPLASMA_CC_CLIENT_WAIT_H_
#define TFPLASMA_CC_CLIENT_WAIT_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>

namespace tfplasma {

// Says when a call should stop waiting. By default it never does.
//
// A call that is ended asks the store to cancel it, and still reports the store's answer, so a
// request never takes effect behind an error, unless the store is stalled for all of `grace`.
struct Wait {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterruptPeriod{20};
  static constexpr std::chrono::seconds kDefaultGrace{1};
  // The clock overflows not long after.
  static constexpr std::chrono::milliseconds kCentury = std::chrono::hours(100 * 365 * 24);

  // A negative timeout means no deadline.
  static Wait Milliseconds(int64_t timeout) {
    Wait wait;
    if (timeout >= 0) {
      wait.deadline = Clock::now() + std::min(std::chrono::milliseconds(timeout), kCentury);
    }
    return wait;
  }

  Clock::time_point deadline = Clock::time_point::max();
  // If set, the waiting thread calls it every kInterruptPeriod, with no lock held, until it
  // returns true.
  std::function<bool()> interrupted;
  Clock::duration grace = kDefaultGrace;
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_WAIT_H_
