#include "cc/client/seat.h"

#include <linux/futex.h>

#include <algorithm>
#include <mutex>

#include "cc/client/channel.h"
#include "cc/client/connection.h"

namespace tfplasma::internal {
namespace {

// A slot can pass from one thread to another through the store. The thread sanitizer cannot see
// that order, since the store is another process. Readers take this mutex on both sides of a read.
void ShowOrderToSanitizer() {
#ifdef __SANITIZE_THREAD__
  const std::lock_guard lock(ProcessMutex());
#endif
}

using std::chrono::microseconds;
using std::chrono::milliseconds;
constexpr auto kRelaxed = std::memory_order_relaxed;

// A longer wait goes on in the store, which can explain it and frees the lane's memory meanwhile.
constexpr milliseconds kLongestWait{500};
// A lane may be full while its area has room. Its writer then waits only this long for the reader.
constexpr milliseconds kCatchUpTime{2};
// A writer that has waited this long for half of the places takes the first that it can get.
constexpr microseconds kWaitForHalf{500};
// A writer that claimed a place this recently is quick enough to keep the area full by itself.
constexpr microseconds kQuickWriter{20};

// It is about what it costs to sleep and be woken. After each spin in vain, twice as many waits as
// before go without one, so there is next to none when the cores are busy or the other side slow.
constexpr microseconds kSpinLimit{50};
constexpr int kMostSkippedSpins = 256;
// After a pause of this length the other side is likely to be asleep, and so slow to answer.
constexpr microseconds kPause{500};

// From this size on, a writer reuses the first free slot, which is the likeliest to be in a cache.
constexpr int64_t kLargeElement = 128 << 10;

int64_t Nanoseconds(Wait::Clock::time_point time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#endif
}

bool Matches(const wire::Component& component, const Slot& tensor) {
  const auto allows = [](int64_t declared, int64_t size) {
    return declared < 0 || declared == size;
  };
  return component.dtype == tensor.dtype &&
         (!component.shape || std::equal(component.shape->begin(), component.shape->end(),
                                         tensor.shape.begin(), tensor.shape.end(), allows));
}

}  // namespace

Seat::Seat(const SeatKey& key, wire::Grant grant, const Memory& memory, Channel& channel)
    : route_(key.route),
      spec_(key.spec),
      key_{key.writes, route_, spec_},
      grant_(std::move(grant)),
      memory_(memory),
      channel_(channel),
      lane_(*reinterpret_cast<Lane*>(memory.writable() + grant_.offset)),
      counts_(lane_.counts(grant_.seat)) {}

template <typename Ready>
Status Seat::Await(const Ready& ready, Bell::When when, Clock::duration limit, const Wait& wait) {
  const auto is_over = [&] { return ready() || lane_.state().closed; };
  const auto start = Clock::now();
  counts_.waiting_since.store(Nanoseconds(start), kRelaxed);
  Status status;
  const bool has_paused = start - last_wait_.load(kRelaxed) > kPause;
  last_wait_.store(start, kRelaxed);
  if (when == Bell::kAtStall || has_paused || !Spin(is_over, start, wait.deadline)) {
    status = Sleep(is_over, when, start, limit, wait);
  }
  // The store takes this number if it closes the lane first.
  if (const int64_t since = counts_.waiting_since.exchange(0, kRelaxed); since > 0) {
    counts_.waited.fetch_add(Nanoseconds(Clock::now()) - since, kRelaxed);
  }
  return status;
}

template <typename Ready>
bool Seat::Spin(const Ready& ready, Clock::time_point start, Clock::time_point deadline) {
  if (const int skips = spins_to_skip_.load(kRelaxed); skips > 0) {
    spins_to_skip_.store(skips - 1, kRelaxed);
    return false;
  }
  for (auto now = start; now < start + kSpinLimit; now = Clock::now()) {
    if (now >= deadline) return false;
    if (ready()) {
      spin_backoff_.store(0, kRelaxed);
      return true;
    }
    Relax();
  }
  const int backoff = spin_backoff_.load(kRelaxed);
  spins_to_skip_.store(backoff, kRelaxed);
  spin_backoff_.store(std::min(2 * backoff + 1, kMostSkippedSpins), kRelaxed);
  return false;
}

template <typename Ready>
Status Seat::Sleep(const Ready& ready, Bell::When when, Clock::time_point start,
                   Clock::duration limit, const Wait& wait) {
  const auto interrupted = [&] { return wait.interrupted && wait.interrupted(); };
  Bell bell = is_reader() ? lane_.reader_bell() : lane_.writer_bell();
  auto now = Clock::now(), next_check = start + Wait::kInterruptPeriod;
  for (; !ready(); now = Clock::now()) {
    if (StoreHasGone()) return channel_.LostError();
    if (is_reader()) lane_.writer_bell().Ring(Bell::kAtStall);
    if (now >= wait.deadline) return GaveUp(Code::kDeadlineExceeded);
    if (now >= start + limit) {
      lane_.Close();
      break;
    }
    if (now >= next_check) {
      if (interrupted()) return GaveUp(Code::kCancelled);
      next_check = now + Wait::kInterruptPeriod;
    }
    const auto until = std::min({wait.deadline, start + limit, next_check});
    const auto impatient_at =
        start + (when == Bell::kAtHalf ? kWaitForHalf : Wait::kInterruptPeriod);
    if (now < impatient_at) {
      bell.Sleep(ready, when, std::min(until, impatient_at));
    } else {
      bell.Sleep(ready, Bell::kAtOnce, until);
    }
  }
  // An interrupted caller discards its result, which would lose the element.
  if (is_reader() && now - start > kNoticeableWait && interrupted()) {
    return GaveUp(Code::kCancelled);
  }
  return {};
}

Status Seat::GaveUp(Code code) const {
  return Status(code, grant_.title + ": gave up waiting for " +
                          (is_reader() ? "elements" : "a reader to make room"));
}

// A lane would go on working without its store, but the other side may have found a new one.
bool Seat::StoreHasGone() const {
  const auto& pulse =
      *reinterpret_cast<const std::atomic<uint32_t>*>(memory_.readable() + grant_.pulse);
  return (pulse.load(kRelaxed) & FUTEX_OWNER_DIED) != 0;
}

bool Seat::Allows(const std::vector<Slot>& tensors) const {
  return std::equal(grant_.components.begin(), grant_.components.end(), tensors.begin(),
                    tensors.end(), Matches);
}

void Seat::Count(const LaneSlot& slot) {
  counts_.elements.fetch_add(1, kRelaxed);
  counts_.bytes.fetch_add(slot.ref.data_size + slot.ref.metadata_size, kRelaxed);
}

Result<std::optional<LaneSlot>> Seat::Claim(const Plan& plan, const std::vector<Slot>& tensors,
                                            const Wait& wait) {
  Result<bool> has_place = !StoreHasGone() && Allows(tensors);
  if (*has_place) has_place = ClaimPlace(wait);
  if (!has_place.ok()) return has_place.status();
  if (!*has_place) {
    lane_.Close();
    return std::optional<LaneSlot>();
  }
  auto slot = ClaimSlot(plan, wait);
  if (slot.ok() && *slot) {
    ShowOrderToSanitizer();
    char* const metadata = memory_.writable() + (*slot)->ref.offset + plan.data_size;
    plan.metadata.copy(metadata, plan.metadata.size());
  } else {
    lane_.Close();  // The store then counts the places anew.
  }
  return slot;
}

Result<bool> Seat::ClaimPlace(const Wait& wait) {
  const int64_t places = grant_.places;
  if (places == 0) return !lane_.state().closed;
  while (!lane_.ClaimPlace(grant_.seat, places)) {
    if (lane_.state().closed) return false;
    if (grant_.full_queue) {
      const auto has_room = [&] { return lane_.state().places < places; };
      // While another writer keeps the area full, this one leaves the cores to it and the reader.
      const Bell::When when = QuickWriterIsAnother() ? Bell::kAtStall : Bell::kAtHalf;
      TFPLASMA_RETURN_IF_ERROR(Await(has_room, when, kLongestWait, wait));
      continue;
    }
    // The store would not make this writer wait, so only a reader that is quick may do so.
    const auto has_caught_up = [&] { return lane_.state().places <= places / 2; };
    if (!Await(has_caught_up, Bell::kAtHalf, kCatchUpTime, wait).ok()) return false;
  }
  counts_.last_use.store(Nanoseconds(Clock::now()), kRelaxed);
  return true;
}

bool Seat::QuickWriterIsAnother() const {
  const size_t last = lane_.last_writer() % wire::kLaneSeats;
  return last != static_cast<size_t>(grant_.seat) &&
         lane_.counts(last).last_use.load(kRelaxed) > Nanoseconds(Clock::now() - kQuickWriter);
}

Result<std::optional<LaneSlot>> Seat::ClaimSlot(const Plan& plan, const Wait& wait) {
  const int64_t metadata_size = plan.metadata.size(), size = plan.data_size + metadata_size;
  if (const int64_t last = last_size_.load(kRelaxed); last != size) {
    last_size_.store(size, kRelaxed);
    sizes_vary_.store(last != 0, kRelaxed);
  }
  // Other writers may claim the slots that this one asks for, but only so many.
  for (size_t attempt = 0; attempt < wire::kLaneSeats; ++attempt) {
    const size_t first = size < kLargeElement ? next_slot_.load(kRelaxed) : 0;
    if (auto slot =
            lane_.ClaimSlot(grant_.seat, first, plan.data_size, metadata_size, memory_.size())) {
      next_slot_.store(slot->index + 1, kRelaxed);
      return slot;
    }
    const int64_t spare = sizes_vary_.load(kRelaxed) ? size / 4 : 0;
    std::string request = wire::Frame(wire::AddSlotRequest{grant_.lane, size + spare});
    // The store needs no other client to answer this, so a short timeout must not cut it off.
    Wait patient = wait;
    patient.deadline = std::max(wait.deadline, Clock::now() + Wait::kInterruptPeriod);
    const auto reply = channel_.Call(request, patient, nullptr);
    const Code code = reply ? reply->status().code() : Code::kUnavailable;
    if (code == Code::kDeadlineExceeded || code == Code::kCancelled) return reply->status();
    if (code != Code::kOk) break;
  }
  return std::optional<LaneSlot>();
}

bool Seat::Publish(const LaneSlot& slot, int64_t position) {
  ShowOrderToSanitizer();
  // A large or reserved element may have taken long to fill.
  if (StoreHasGone() || !lane_.Publish(slot, grant_.places == 0 ? position : Lane::kAtTail)) {
    return false;
  }
  Count(slot);
  return true;
}

// Other readers may win each element that ends a wait, so the limits count from the take's first
// wait. A reader that keeps losing then goes on in the store, which serves waits in order.
Status Seat::AwaitElement(int64_t head, std::optional<Clock::time_point>& first_wait,
                          const Wait& wait) {
  const auto now = Clock::now();
  if (!first_wait) first_wait = now;
  const Clock::duration waited = now - *first_wait;
  if (waited > kNoticeableWait && wait.interrupted && wait.interrupted()) {
    return GaveUp(Code::kCancelled);
  }
  if (waited >= kLongestWait) lane_.Close();
  const auto has_news = [&] { return lane_.IsReady(head) || lane_.state().head != head; };
  return Await(has_news, Bell::kAtOnce, kLongestWait - waited, wait);
}

// Returns the ready element at `head`, if it is still there and suits this reader.
std::optional<Seat::Element> Seat::Inspect(int64_t head) const {
  const std::optional<LaneSlot> slot = lane_.Next(head, memory_.size());
  if (!slot) return std::nullopt;
  const wire::Ref& ref = slot->ref;
  const std::string_view metadata(memory_.readable() + ref.offset + ref.data_size,
                                  ref.metadata_size);
  Result<Contents> contents = ParseElement(metadata, ref.data_size);
  if (!contents.ok() || !Allows(contents->slots)) return std::nullopt;
  return Element{*slot, head, std::move(*contents)};
}

Result<std::optional<Seat::Element>> Seat::Take(const Wait& wait) {
  std::optional<Clock::time_point> first_wait;
  while (!StoreHasGone()) {
    const Lane::State state = lane_.state();
    const int64_t head = state.head;
    if (state.closed || head >= grant_.end) break;
    if (!lane_.IsReady(head)) {
      TFPLASMA_RETURN_IF_ERROR(AwaitElement(head, first_wait, wait));
      continue;
    }
    std::optional<Element> element = Inspect(head);
    if (!element) {
      if (lane_.state().head == head) break;
      continue;
    }
    // Only a Loader reports when it was last read.
    if (grant_.places == 0) counts_.last_use.store(Nanoseconds(Clock::now()), kRelaxed);
    const bool won = lane_.MarkTaken(element->slot, grant_.seat);
    if (!lane_.Advance(head, grant_.places)) break;
    if (won) Count(element->slot);
    if (lane_.ClaimNudge(head + 1)) channel_.Send(wire::Frame(wire::NudgeRequest{grant_.lane}));
    if (won) return element;
  }
  lane_.Close();
  return std::optional<Element>();
}

bool SlotHold::End(bool keep) {
  // In the child of a fork, the view has a hold of its own.
  if (seat->inherited() || keep) return false;
  Lane& lane = seat->lane();
  switch (stage) {
    case kFilling:
      if (!lane.AbortSlot(slot)) return true;
      if (seat->grant().places != 0) lane.ReturnPlace();
      return false;
    case kPublished:
      return !lane.LeaveSlot(slot);
    case kTaken:
      return !lane.ReleaseSlot(slot);
    case kReturned:
      break;
  }
  return false;
}

}  // namespace tfplasma::internal
