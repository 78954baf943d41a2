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

int64_t PositionIn(uint64_t word) { return (word & ~wire::kLaneClosedBit) >> wire::kLaneShift; }
uint64_t TicketIn(uint64_t word) { return word >> wire::kLaneShift; }

bool IsListedAs(uint64_t word, const LaneSlot& slot) {
  return TicketIn(word) == slot.ticket && (word & wire::kSlotListed) != 0;
}

}  // namespace

void Bell::SleepWhile(uint32_t word, When when, std::chrono::steady_clock::time_point until) {
  const int64_t nanoseconds = std::chrono::nanoseconds(until.time_since_epoch()).count();
  const timespec limit{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  syscall(SYS_futex, &word_, FUTEX_WAIT_BITSET, word, &limit, nullptr, when);
}

void Bell::Wake(uint32_t times) {
  syscall(SYS_futex, &word_, FUTEX_WAKE_BITSET, INT_MAX, nullptr, nullptr, times);
}

std::optional<Lane::Object> Lane::ObjectOf(const wire::Listing& listing, int64_t file_size) {
  constexpr uint64_t k = wire::kSlotMultiplier;
  const uint64_t handle = listing.handle.load();
  const int64_t offset = listing.offset.load(), size = listing.size.load();
  const uint64_t checksum = ((handle * k + offset) * k + size) * k;
  if (listing.checksum.load() != checksum || offset < 0 || offset % kAlignment != 0 || size < 0 ||
      size > file_size - offset) {
    return std::nullopt;
  }
  return Object{handle, offset, size};
}

Lane::State Lane::state() const {
  const uint64_t state = shared_.state.load();
  return {PositionIn(state), static_cast<int64_t>(state & wire::kLaneLowBits),
          (state & wire::kLaneClosedBit) != 0};
}

void Lane::Close() {
  shared_.state.fetch_or(wire::kLaneClosedBit);
  reader_bell().Ring(Bell::kWhenever);
  writer_bell().Ring(Bell::kWhenever);
}

bool Lane::ClaimPlace(size_t seat, int64_t places) {
  for (uint64_t state = shared_.state.load();;) {
    if ((state & wire::kLaneClosedBit) != 0 ||
        static_cast<int64_t>(state & wire::kLaneLowBits) >= places)
      return false;
    if (shared_.state.compare_exchange_weak(state, state + 1)) break;
  }
  shared_.last_writer.store(seat, std::memory_order_relaxed);
  return true;
}

void Lane::ReturnPlace() {
  uint64_t state = shared_.state.load();
  while ((state & wire::kLaneLowBits) != 0 &&
         !shared_.state.compare_exchange_weak(state, state - 1))
    continue;
  writer_bell().Ring(Bell::kWhenever);
}

std::optional<LaneSlot> Lane::ClaimSlot(size_t seat, size_t first, int64_t data_size,
                                        int64_t metadata_size, int64_t file_size) {
  const size_t count = std::min(shared_.slot_count.load(), wire::kLaneSlots);
  const int64_t needed = data_size + metadata_size;
  for (size_t i = 0; i < count; ++i) {
    const size_t index = (first + i) % count;
    wire::Listing& listing = shared_.slots[index];
    uint64_t word = listing.word.load();
    if ((word & wire::kLaneLowBits) != wire::kSlotListed) continue;
    const std::optional<Object> object = ObjectOf(listing, file_size);
    if (!object || object->size < needed || object->size - needed > needed + wire::kSlotSpareBytes)
      continue;
    // The exchange fails if the store has listed another object since, so these numbers are this
    // one's.
    const uint64_t claimed = (word + (uint64_t{1} << wire::kLaneShift)) | wire::kSlotQueued | seat;
    if (listing.word.compare_exchange_strong(word, claimed)) {
      listing.data_size.store(data_size, std::memory_order_relaxed);
      listing.metadata_size.store(metadata_size, std::memory_order_relaxed);
      return LaneSlot{
          index, TicketIn(claimed), {object->handle, object->offset, data_size, metadata_size}};
    }
  }
  return std::nullopt;
}

bool Lane::Publish(const LaneSlot& slot, int64_t position) {
  const bool at_tail = position == kAtTail;
  if (at_tail) position = std::max(state().head, shared_.tail.load(std::memory_order_relaxed));
  for (;;) {
    std::atomic<uint64_t>& cell = shared_.cells[static_cast<uint64_t>(position) % wire::kLaneCells];
    uint64_t old = cell.load();
    const int64_t head = state().head;
    const int64_t end = std::min<int64_t>(head + wire::kLaneCells, wire::kLaneMaxPosition);
    if ((old & wire::kLaneClosedBit) != 0 || position >= end) return false;
    if (PositionIn(old) > position || position < head) {  // Another writer has used this position.
      if (!at_tail) return false;
      ++position;
      continue;
    }
    // This publishes the element. Next reads the cell, and so does the store as it closes the lane.
    if (cell.compare_exchange_strong(old, (position + 1) << wire::kLaneShift | slot.index)) break;
  }
  shared_.tail.store(position + 1, std::memory_order_relaxed);
  reader_bell().Ring(Bell::kAtOnce);
  return true;
}

bool Lane::LeaveSlot(const LaneSlot& slot) { return ClearBits(slot, wire::kSlotWriterBits); }

bool Lane::AbortSlot(const LaneSlot& slot) {
  return ClearBits(slot, wire::kSlotWriterBits | wire::kSlotQueued);
}

bool Lane::IsReady(int64_t position) const {
  return PositionIn(shared_.cells[position % wire::kLaneCells].load()) == position + 1;
}

std::optional<LaneSlot> Lane::Next(int64_t head, int64_t file_size) const {
  const size_t index = shared_.cells[head % wire::kLaneCells].load() & wire::kLaneLowBits;
  if (index >= wire::kLaneSlots) return std::nullopt;
  const wire::Listing& listing = shared_.slots[index];
  const uint64_t word = listing.word.load();
  const std::optional<Object> object = ObjectOf(listing, file_size);
  const int64_t data_size = listing.data_size.load(), metadata_size = listing.metadata_size.load();
  constexpr uint64_t kInUse = wire::kSlotListed | wire::kSlotQueued;
  if (!object || (word & kInUse) != kInUse || std::min(data_size, metadata_size) < 0 ||
      metadata_size > object->size - data_size) {
    return std::nullopt;
  }
  // A slot is reused only after the head has passed it, so this shows that the ticket is right.
  if (state().head != head) return std::nullopt;
  return LaneSlot{
      index, TicketIn(word), {object->handle, object->offset, data_size, metadata_size}};
}

bool Lane::MarkTaken(const LaneSlot& slot, size_t seat) {
  std::atomic<uint64_t>& word = shared_.slots[slot.index].word;
  const uint64_t mark = wire::kSlotTaken | seat << wire::kSlotReaderShift;
  for (uint64_t old = word.load();
       IsListedAs(old, slot) &&
       (old & (wire::kSlotQueued | wire::kSlotTaken)) == wire::kSlotQueued;) {
    // By this mark, the store also tells a slot that a reader has from one that its writer is still
    // filling, since neither is in a cell.
    if (word.compare_exchange_weak(old, old | mark)) return true;
  }
  return false;
}

bool Lane::Advance(int64_t head, int64_t places) {
  uint64_t state = shared_.state.load(), left;
  do {
    if (PositionIn(state) != head) return true;
    if ((state & wire::kLaneClosedBit) != 0) return false;
    left = std::max<uint64_t>(state & wire::kLaneLowBits, 1) - 1;
    // This takes the element. Once Close has changed the word, it cannot succeed.
  } while (
      !shared_.state.compare_exchange_weak(state, uint64_t(head + 1) << wire::kLaneShift | left));
  const bool half_is_free = static_cast<int64_t>(left) <= places / 2;
  writer_bell().Ring(half_is_free ? Bell::kAtOnce | Bell::kAtHalf : Bell::kAtOnce);
  return true;
}

bool Lane::ClaimNudge(int64_t head) {
  int64_t at = shared_.nudge_at.load();
  return at != 0 && head >= at && shared_.nudge_at.compare_exchange_strong(at, 0);
}

bool Lane::ReleaseSlot(const LaneSlot& slot) {
  return ClearBits(slot, wire::kSlotQueued | wire::kSlotTaken | wire::kSlotReaderBits);
}

bool Lane::ClearBits(const LaneSlot& slot, uint64_t bits) {
  std::atomic<uint64_t>& word = shared_.slots[slot.index].word;
  for (uint64_t old = word.load(); IsListedAs(old, slot);) {
    if (word.compare_exchange_weak(old, old & ~bits)) return true;
  }
  return false;
}

}  // namespace tfplasma::internal
