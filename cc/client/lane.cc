#include "cc/client/lane.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "cc/client/layout.h"

namespace tfplasma::internal {
namespace {

constexpr uint64_t kClosedBit = uint64_t{1} << 63;
constexpr int kHighShift = 16;  // A position or a handle lies above the low bits.
constexpr uint64_t kLowBits = (1 << kHighShift) - 1;
constexpr int64_t kMaxPosition = int64_t{1} << 46;

constexpr uint64_t kSeatBits = 0xFF;
constexpr uint64_t kQueuedFlag = 1 << 8;  // The element is on its way to the reader, or it has it.
constexpr uint64_t kTakenFlag = 1 << 9;   // The reader has the element, or is about to take it.

// A slot may be this much larger than twice its element.
constexpr int64_t kSpareBytes = 4096;

int64_t PositionIn(uint64_t word) { return (word & ~kClosedBit) >> kHighShift; }
uint64_t HandleIn(uint64_t word) { return word >> kHighShift; }

}  // namespace

void Bell::SleepWhile(uint32_t word, When when, std::chrono::steady_clock::time_point until) {
  const int64_t nanoseconds = std::chrono::nanoseconds(until.time_since_epoch()).count();
  const timespec limit{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  syscall(SYS_futex, &word_, FUTEX_WAIT_BITSET, word, &limit, nullptr, when);
}

void Bell::Wake(uint32_t times) {
  syscall(SYS_futex, &word_, FUTEX_WAKE_BITSET, INT_MAX, nullptr, nullptr, times);
}

std::optional<Lane::Extent> Lane::ExtentOf(const Listing& listing, uint64_t word,
                                           int64_t file_size) {
  constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
  const int64_t offset = listing.offset.load(), size = listing.size.load();
  const uint64_t checksum =
      ((HandleIn(word) * kMultiplier + offset) * kMultiplier + size) * kMultiplier;
  if (listing.checksum.load() != checksum || offset < 0 || offset % kAlignment != 0 || size < 0 ||
      size > file_size - offset) {
    return std::nullopt;
  }
  return Extent{offset, size};
}

Lane::State Lane::state() const {
  const uint64_t state = state_.load();
  return {PositionIn(state), static_cast<int64_t>(state & kLowBits), (state & kClosedBit) != 0};
}

void Lane::Close() {
  state_.fetch_or(kClosedBit);
  reader_bell_.Ring(Bell::kWhenever);
  writer_bell_.Ring(Bell::kWhenever);
}

bool Lane::ClaimPlace(size_t seat, int64_t places) {
  for (uint64_t state = state_.load();;) {
    if ((state & kClosedBit) != 0 || static_cast<int64_t>(state & kLowBits) >= places) return false;
    if (state_.compare_exchange_weak(state, state + 1)) break;
  }
  last_writer_.store(seat, std::memory_order_relaxed);
  return true;
}

void Lane::ReturnPlace() {
  uint64_t state = state_.load();
  while ((state & kLowBits) != 0 && !state_.compare_exchange_weak(state, state - 1)) continue;
  writer_bell_.Ring(Bell::kWhenever);
}

std::optional<LaneSlot> Lane::ClaimSlot(size_t seat, size_t first, int64_t data_size,
                                        int64_t metadata_size, int64_t file_size) {
  const size_t count = std::min(slot_count_.load(), wire::kLaneSlots);
  const int64_t needed = data_size + metadata_size;
  for (size_t i = 0; i < count; ++i) {
    const size_t index = (first + i) % count;
    Listing& listing = slots_[index];
    uint64_t word = listing.word.load();
    if (word == 0 || (word & kLowBits) != 0) continue;
    const std::optional<Extent> object = ExtentOf(listing, word, file_size);
    if (!object || object->size < needed || object->size - needed > needed + kSpareBytes) continue;
    // The exchange fails if the store has listed another object since, so these numbers are this
    // one's.
    if (listing.word.compare_exchange_strong(word, word | kQueuedFlag | seat)) {
      listing.data_size.store(data_size, std::memory_order_relaxed);
      listing.metadata_size.store(metadata_size, std::memory_order_relaxed);
      return LaneSlot{index, {HandleIn(word), object->offset, data_size, metadata_size}};
    }
  }
  return std::nullopt;
}

bool Lane::Publish(const LaneSlot& slot, int64_t position) {
  const bool at_tail = position == kAtTail;
  if (at_tail) position = std::max(state().head, tail_.load(std::memory_order_relaxed));
  for (;;) {
    std::atomic<uint64_t>& cell = cells_[static_cast<uint64_t>(position) % wire::kLaneCells];
    uint64_t old = cell.load();
    const int64_t head = state().head;
    const int64_t end = std::min<int64_t>(head + wire::kLaneCells, kMaxPosition);
    if ((old & kClosedBit) != 0 || position >= end) return false;
    if (PositionIn(old) > position || position < head) {  // Another writer has used this position.
      if (!at_tail) return false;
      ++position;
      continue;
    }
    // This publishes the element. Next reads the cell, and so does the store as it closes the lane.
    if (cell.compare_exchange_strong(old, (position + 1) << kHighShift | slot.index)) break;
  }
  tail_.store(position + 1, std::memory_order_relaxed);
  reader_bell_.Ring(Bell::kAtOnce);
  return true;
}

bool Lane::LeaveSlot(const LaneSlot& slot) { return ChangeBits(slot, kSeatBits, 0); }

bool Lane::AbortSlot(const LaneSlot& slot) { return ChangeBits(slot, kSeatBits | kQueuedFlag, 0); }

bool Lane::IsReady(int64_t position) const {
  return PositionIn(cells_[position % wire::kLaneCells].load()) == position + 1;
}

std::optional<LaneSlot> Lane::Next(int64_t head, int64_t file_size) const {
  const size_t index = cells_[head % wire::kLaneCells].load() & kLowBits;
  if (index >= wire::kLaneSlots) return std::nullopt;
  const Listing& listing = slots_[index];
  const uint64_t word = listing.word.load();
  const std::optional<Extent> object = ExtentOf(listing, word, file_size);
  const int64_t data_size = listing.data_size.load(), metadata_size = listing.metadata_size.load();
  if (!object || (word & kQueuedFlag) == 0 || std::min(data_size, metadata_size) < 0 ||
      metadata_size > object->size - data_size) {
    return std::nullopt;
  }
  return LaneSlot{index, {HandleIn(word), object->offset, data_size, metadata_size}};
}

bool Lane::Take(const LaneSlot& slot, int64_t head, int64_t places) {
  // By this mark, the store tells a slot that the reader has from one that its writer is still
  // filling, since neither is in a cell.
  if (!ChangeBits(slot, 0, kTakenFlag)) return false;
  uint64_t state = state_.load(), left;
  do {
    if ((state & kClosedBit) != 0 || PositionIn(state) != head) return false;
    left = std::max<uint64_t>(state & kLowBits, 1) - 1;
    // This takes the element. Once Close has changed the word, it cannot succeed.
  } while (!state_.compare_exchange_weak(state, uint64_t(head + 1) << kHighShift | left));
  const bool half_is_free = static_cast<int64_t>(left) <= places / 2;
  writer_bell_.Ring(half_is_free ? Bell::kAtOnce | Bell::kAtHalf : Bell::kAtOnce);
  return true;
}

bool Lane::ClaimNudge(int64_t head) {
  int64_t at = nudge_at_.load();
  return at != 0 && head >= at && nudge_at_.compare_exchange_strong(at, 0);
}

bool Lane::ReleaseSlot(const LaneSlot& slot) {
  return ChangeBits(slot, kQueuedFlag | kTakenFlag, 0);
}

bool Lane::ChangeBits(const LaneSlot& slot, uint64_t clear, uint64_t set) {
  std::atomic<uint64_t>& word = slots_[slot.index].word;
  for (uint64_t old = word.load(); HandleIn(old) == slot.ref.handle;) {
    if (word.compare_exchange_weak(old, (old & ~clear) | set)) return true;
  }
  return false;
}

}  // namespace tfplasma::internal
