// A connection's part in a lane.

#ifndef TFPLASMA_CC_CLIENT_SEAT_H_
#define TFPLASMA_CC_CLIENT_SEAT_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cc/client/lane.h"
#include "cc/client/layout.h"
#include "cc/client/memory.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"

namespace tfplasma::internal {

class Channel;

// Says which calls a seat serves: those that are like the request that the store granted it for.
struct SeatKey {
  bool operator==(const SeatKey& other) const {
    return writes == other.writes && route == other.route && spec == other.spec;
  }

  bool writes;
  std::string_view route;  // It is the start of the writes' address, or the takes' selector.
  std::string_view spec;
};

// Makes puts or takes in a lane, with their waits. It is thread-safe.
//
// A lane is only a short cut. Whenever a call is not sure what the store would do with it, it
// closes the lane and returns no value. The caller then asks the store.
class Seat {
 public:
  // An element that has been taken.
  struct Element {
    LaneSlot slot;
    int64_t position;
    Contents contents;
  };

  Seat(const SeatKey& key, wire::Grant grant, const Memory& memory, Channel& channel);

  const SeatKey& key() const { return key_; }
  const wire::Grant& grant() const { return grant_; }
  Lane& lane() const { return lane_; }

  // The child of a fork inherits seats that are its parent's, and must not use them.
  static void DisownAll() { ++forks_; }
  bool inherited() const { return forks_when_granted_ != forks_; }

  // Waits for room for the planned tensors, and returns a slot that has the plan's metadata.
  Result<std::optional<LaneSlot>> Claim(const Plan& plan, const std::vector<Slot>& tensors,
                                        const Wait& wait);
  // Makes a filled slot ready. If it returns false, the store must commit the slot instead.
  bool Publish(const LaneSlot& slot, int64_t position);
  // Waits for the next element, and removes it.
  Result<std::optional<Element>> Take(const Wait& wait);

 private:
  using Clock = Wait::Clock;

  // Waits until `ready` returns true or the lane closes, which it does itself at `limit`. At first
  // it asks to be woken only at `when`.
  template <typename Ready>
  Status Await(const Ready& ready, Bell::When when, Clock::duration limit, const Wait& wait);
  template <typename Ready>
  Status Sleep(const Ready& ready, Bell::When when, Clock::time_point start, Clock::duration limit,
               const Wait& wait);
  template <typename Ready>
  bool Spin(const Ready& ready, Clock::time_point start, Clock::time_point deadline);

  Result<bool> ClaimPlace(const Wait& wait);
  Result<std::optional<LaneSlot>> ClaimSlot(const Plan& plan, const Wait& wait);
  Status AwaitElement(int64_t head, std::optional<Clock::time_point>& first_wait, const Wait& wait);
  std::optional<Element> Inspect(int64_t head) const;
  bool Allows(const std::vector<Slot>& tensors) const;
  bool QuickWriterIsAnother() const;
  bool StoreHasGone() const;
  Status GaveUp(Code code) const;
  void Count(const LaneSlot& slot);
  bool is_reader() const { return !key_.writes; }

  inline static std::atomic<uint64_t> forks_{0};

  const std::string route_, spec_;
  const SeatKey key_;
  const wire::Grant grant_;
  const Memory& memory_;
  Channel& channel_;
  Lane& lane_;
  wire::Seat& counts_;
  const uint64_t forks_when_granted_ = forks_;

  // These are hints, so threads may overwrite each other's.
  std::atomic<size_t> next_slot_{0};
  std::atomic<int64_t> last_size_{0};
  std::atomic<bool> sizes_vary_{false};
  std::atomic<Clock::time_point> last_wait_{Clock::time_point()};
  std::atomic<int> spins_to_skip_{0}, spin_backoff_{0};
};

// A Buffer's claim on a slot, which stands in for a hold until the lane closes.
struct SlotHold {
  enum Stage { kFilling, kPublished, kTaken, kReturned };

  // Gives up the slot. Returns true if the store has made it a hold, which must now be released.
  // With `keep` it does nothing, so that the slot is never reused.
  bool End(bool keep);
  wire::Laned Describe() const { return {seat->grant().lane, position, slot.ref}; }

  std::shared_ptr<Seat> seat;
  LaneSlot slot;
  int64_t position;
  Stage stage;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_SEAT_H_
