// The shared memory through which writers hand elements straight to readers, and the steps that a
// client makes there. docs/protocol.md specifies them. go/internal/transport/lanes is the
// counterpart in Go, and also has the store's steps.
//
// No step takes a lock, and each one that matters is a single atomic operation. So a process may
// stop or die at any instruction, and the store can still close the lane and tell who has what. Any
// process may have scribbled on the memory, so every number that is read from it is checked before
// it is used as an index or an offset.

#ifndef TFPLASMA_CC_CLIENT_LANE_H_
#define TFPLASMA_CC_CLIENT_LANE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

#include "cc/client/protocol.h"

namespace tfplasma::internal {

// A futex on which one side of a lane sleeps. Its bits say when the sleepers want to be woken.
class Bell {
 public:
  enum When : uint32_t {
    kAtOnce = wire::kWakeAtOnce,
    kAtHalf = wire::kWakeAtHalf,  // One wake-up then pays for many elements.
    kAtStall = wire::kWakeAtStall,
    kWhenever = kAtOnce | kAtHalf | kAtStall,
  };

  explicit Bell(std::atomic<uint32_t>& word) : word_(word) {}

  // Returns once the bell has rung, or at the latest at `until`. It does not sleep if `ready`
  // returns true after the other side has been asked to ring.
  template <typename Ready>
  void Sleep(const Ready& ready, When when, std::chrono::steady_clock::time_point until) {
    // The other side changes the lane and then reads this word, so one of us sees the other's
    // change.
    const uint32_t word = word_.fetch_or(when) | when;
    if (!ready()) SleepWhile(word, when, until);
  }

  // Wakes the sleepers that have asked for one of these times.
  void Ring(uint32_t times) {
    if ((word_.load() & times) != 0 && (word_.fetch_and(~times) & times) != 0) Wake(times);
  }

 private:
  void SleepWhile(uint32_t word, When when, std::chrono::steady_clock::time_point until);
  void Wake(uint32_t times);

  std::atomic<uint32_t>& word_;
};

// One use of a slot, for one element.
struct LaneSlot {
  size_t index;
  uint64_t ticket;  // No other use of the slot has the same.
  wire::Ref ref;
};

// It lies in the store's file, and has nothing but a wire::Lane.
class Lane {
 public:
  // It stands for the position after an area's last element.
  static constexpr int64_t kAtTail = -1;

  struct State {
    int64_t head;    // This position is the next to be taken.
    int64_t places;  // Drafts and ready elements use this many.
    bool closed;
  };

  State state() const;
  // Sends every client back to the store.
  void Close();

  Bell reader_bell() { return Bell(shared_.reader_bell); }
  Bell writer_bell() { return Bell(shared_.writer_bell); }
  wire::Seat& counts(size_t seat) { return shared_.seats[seat]; }

  // A writer's steps, in order. A sequence has no places.

  // Returns false if all `places` are in use, or the lane is closed.
  bool ClaimPlace(size_t seat, int64_t places);
  // Returns the seat that last claimed a place.
  size_t last_writer() const { return shared_.last_writer.load(std::memory_order_relaxed); }
  void ReturnPlace();
  // Returns a free slot that fits, searching from the index `first` on. From here on, a store that
  // closes the lane gives the writer in `seat` a draft.
  std::optional<LaneSlot> ClaimSlot(size_t seat, size_t first, int64_t data_size,
                                    int64_t metadata_size, int64_t file_size);
  // Makes a filled slot ready. Returns false if the store has closed the lane, or the position
  // cannot be used.
  bool Publish(const LaneSlot& slot, int64_t position);
  // These end the writer's view of a slot that it has published, or has not. They return false if
  // the store has taken the object back, in which case the writer has a hold to release.
  bool LeaveSlot(const LaneSlot& slot);
  bool AbortSlot(const LaneSlot& slot);

  // A reader's steps, in order. Any number of readers may make them at once.

  bool IsReady(int64_t position) const;
  // Returns the slot of the ready element at `head`, unless another reader has taken it, the lane
  // is damaged or the store has taken the object back. Until the element is this reader's, the
  // slot's bytes may change at any time.
  std::optional<LaneSlot> Next(int64_t head, int64_t file_size) const;
  // Decides which reader gets the element. Returns false if it is not the one in `seat`.
  bool MarkTaken(const LaneSlot& slot, size_t seat);
  // Removes the marked element at `head` and frees its place, of which an area has `places`.
  // Readers that lost the element call it too, so a winner that has stopped delays no one. Returns
  // false if the lane closed first, and then the element is no one's.
  bool Advance(int64_t head, int64_t places);
  // Returns whether the reader, whose next position is `head`, must now send a Nudge request.
  bool ClaimNudge(int64_t head);
  // Ends the reader's view. The result is as for LeaveSlot.
  bool ReleaseSlot(const LaneSlot& slot);

 private:
  struct Object {
    uint64_t handle;
    int64_t offset, size;
  };

  // Returns a listed object, unless the store did not write those numbers. So a stray write cannot
  // send a client into another object.
  static std::optional<Object> ObjectOf(const wire::Listing& listing, int64_t file_size);

  // Returns false if the store has taken the object back.
  bool ClearBits(const LaneSlot& slot, uint64_t bits);

  wire::Lane shared_;
};
static_assert(sizeof(Lane) == wire::kLaneSize);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_LANE_H_
