// The parts of Queue that make a call in a lane.

#include "cc/client/connection.h"
#include "cc/client/queue.h"

namespace tfplasma::internal {

namespace {

bool IsToSequence(wire::Address to) { return to[0] == wire::ToSequence::kTag; }

// Only a sequence's lane needs a position.
int64_t PositionOf(wire::Address to) {
  return IsToSequence(to) ? wire::Decode<wire::ToSequence>(to.substr(1)).position : 0;
}

}  // namespace

// One seat serves all the positions of a pass, and the position comes last.
SeatKey Queue::WriterKey(wire::Address to) const {
  if (IsToSequence(to)) to.remove_suffix(sizeof(wire::ToSequence::position));
  return {true, to, spec_};
}

Queue::Seated Queue::FindSeat(const SeatKey& key) const {
  const std::lock_guard lock(ProcessMutex());
  const std::shared_ptr<Connection>& connection = client_.connection_;
  std::shared_ptr<Seat> seat = connection != nullptr ? connection->FindSeat(key) : nullptr;
  if (seat == nullptr) return {};
  return {connection, std::move(seat)};
}

Result<Client::Reply> Queue::CallStore(std::string request, const SeatKey& key, const Wait& wait) {
  auto reply = client_.Call(std::move(request), wait);
  if (!reply.ok()) return reply;
  if (reply->redirected) reply->connection->AddSeat(key, reply->body);
  reply->connection->LeaveClosedLanes();
  return reply;
}

Result<std::optional<Draft>> Queue::OfferInLane(wire::Address to, const Plan& plan,
                                                const Wait& wait) {
  auto [connection, seat] = FindSeat(WriterKey(to));
  if (seat == nullptr) return std::optional<Draft>();
  auto planned = ParseElement(plan.metadata, plan.data_size);
  if (!planned.ok()) return planned.status();
  auto slot = seat->Claim(plan, planned->slots, wait);
  if (!slot.ok()) return slot.status();
  if (!*slot) return std::optional<Draft>();
  SlotHold hold{std::move(seat), **slot, PositionOf(to), SlotHold::kFilling};
  return std::optional(Draft(Buffer(std::move(connection), std::move(hold))));
}

std::optional<Status> Queue::WriteInLane(wire::Address to, const Plan& plan,
                                         const std::vector<Slot>& slots,
                                         const std::vector<TensorView>& tensors, const Wait& wait) {
  auto [connection, seat] = FindSeat(WriterKey(to));
  if (seat == nullptr) return std::nullopt;
  auto claimed = seat->Claim(plan, slots, wait);
  if (!claimed.ok()) return claimed.status();
  if (!*claimed) return std::nullopt;
  const LaneSlot& slot = **claimed;
  Fill(connection->memory().writable() + slot.ref.offset, plan, slots, tensors);
  // No view outlives this call, so the usual case needs no Buffer.
  if (seat->Publish(slot, PositionOf(to))) {
    if (!seat->lane().LeaveSlot(slot)) {
      connection->channel().Send(wire::Frame(wire::ReleaseRequest{slot.ref.handle, 1, false}));
    }
    return Status();
  }
  SlotHold hold{std::move(seat), slot, PositionOf(to), SlotHold::kFilling};
  Draft draft(Buffer(std::move(connection), std::move(hold)));
  return Commit(draft, wait);
}

Result<std::optional<Taken>> Queue::TakeInLane(wire::Selector what, const Wait& wait) {
  auto [connection, seat] = FindSeat({false, what, spec_});
  if (seat == nullptr) return std::optional<Taken>();
  auto element = seat->Take(wait);
  if (!element.ok()) return element.status();
  if (!*element) return std::optional<Taken>();

  const wire::Grant& grant = seat->grant();
  auto& [slot, position, contents] = **element;
  Buffer buffer(std::move(connection), {std::move(seat), slot, position, SlotHold::kTaken});
  buffer.exclusive_ = true;
  const auto chunk = std::make_shared<const Buffer>(std::move(buffer));
  Taken taken{grant.epoch, {}, {}, {}, {chunk}};
  taken.values.reserve(contents.slots.size());
  for (size_t i = 0; i < contents.slots.size(); ++i) {
    Slot& tensor = contents.slots[i];
    const std::string_view bytes = chunk->data().substr(tensor.offset, tensor.size);
    Value& value = taken.values.emplace_back(
        Value{grant.components[i].name, tensor.dtype, std::move(tensor.shape), {bytes}, {}});
    value.BorrowFrom(chunk);
    if (value.dtype != DType::kString) continue;
    auto strings = DecodeStrings({value.dtype, value.shape, bytes});
    if (!strings.ok()) {
      taken.GiveBack();
      return strings.status();
    }
    value.pieces = std::move(*strings);
  }
  return std::optional(std::move(taken));
}

}  // namespace tfplasma::internal
