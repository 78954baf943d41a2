#include "cc/client/queue.h"

#include "cc/client/connection.h"
#include "cc/copy/copy.h"

namespace tfplasma::internal {
namespace {

using wire::Run;

Status Damaged() { return Invalid("the description of a taken element is damaged"); }

// Has a request carry a small element's data.
void AppendData(std::string& request, const Plan& plan, const std::vector<Slot>& slots,
                const std::vector<TensorView>& tensors) {
  const size_t start = request.size();
  request.resize(start + plan.data_size);
  Fill(request.data() + start, plan, slots, tensors);
}

// Adds `count` of the equal `rows` of a tensor to `value`.
Status AddRows(const TensorView& tensor, int64_t rows, int64_t first, int64_t count, Value& value) {
  if (tensor.dtype == DType::kString)
    return AppendStringRows(tensor, rows, first, count, value.pieces);
  const size_t row_size = tensor.bytes.size() / rows;
  value.pieces.push_back(tensor.bytes.substr(first * row_size, count * row_size));
  return {};
}

}  // namespace

std::string QueueSpec::Encode() const {
  std::string bytes;
  wire::Write(bytes, static_cast<const wire::Spec&>(*this));
  return bytes;
}

void Value::CopyTo(char* to) const {
  for (const std::string_view piece : pieces) {
    Copy(to, piece.data(), piece.size());
    to += piece.size();
  }
}

void Value::BorrowFrom(const std::shared_ptr<const Buffer>& chunk) {
  if (dtype != DType::kString && pieces.size() == 1 && !pieces[0].empty()) lender = chunk;
}

void Taken::GiveBack() const {
  if (!chunks.empty()) Connection::Of(*chunks.front())->GiveUp(request, chunks);
}

Result<QueueSpec> Queue::Open(bool complete, const Wait& wait) {
  auto body = client_.CallForBody(wire::Frame(wire::OpenRequest{spec_, complete}), wait);
  if (!body.ok()) return body.status();
  return QueueSpec{wire::Decode<wire::OpenReply>(*body).spec};
}

Result<wire::ControlReply> Queue::Control(Action action, uint64_t producer,
                                          std::string_view failure, const Wait& wait) {
  const wire::ControlRequest control{spec_, action, producer, failure};
  auto body = client_.CallForBody(wire::Frame(control), wait);
  if (!body.ok()) return body.status();
  return wire::Decode<wire::ControlReply>(*body);
}

Result<int64_t> Queue::Remove(const std::vector<std::string_view>& keys, const Wait& wait) {
  auto body = client_.CallForBody(wire::Frame(wire::RemoveRequest{spec_, keys}), wait);
  if (!body.ok()) return body.status();
  return wire::Decode<wire::RemoveReply>(*body).removed;
}

Status Queue::SetExpiry(std::chrono::nanoseconds expiry, const Wait& wait) {
  const wire::SetExpiryRequest request{spec_, expiry.count()};
  return client_.CallForBody(wire::Frame(request), wait).status();
}

// Returns the frame without the element's data, which the caller may append.
std::string Queue::OfferRequest(wire::Address to, const Plan& plan) const {
  return wire::Frame(wire::OfferRequest{spec_, {to, plan.metadata, plan.data_size}, {}});
}

Result<Draft> Queue::Offer(wire::Address to, const Plan& plan, const Wait& wait) {
  for (;;) {
    auto in_lane = OfferInLane(to, plan, wait);
    if (!in_lane.ok()) return in_lane.status();
    if (*in_lane) return std::move(**in_lane);
    auto reply = CallStore(OfferRequest(to, plan), WriterKey(to), wait);
    if (!reply.ok()) return reply.status();
    if (reply->redirected) continue;
    const wire::Ref ref = wire::Decode<wire::OfferReply>(reply->body).ref;
    return Draft(Buffer(std::move(reply->connection), {}, ref, false));
  }
}

Status Queue::Write(wire::Address to, const std::vector<TensorView>& tensors, const Wait& wait) {
  std::vector<Slot> slots = SlotsFor(tensors);
  auto plan = MakePlan(slots, Grouping::kElement);
  if (!plan.ok()) return plan.status();
  for (;;) {
    if (auto status = WriteInLane(to, *plan, slots, tensors, wait)) return *status;
    if (plan->data_size > static_cast<int64_t>(wire::kInlineLimit)) {
      Result<Draft> draft = Offer(to, *plan, wait);
      if (!draft.ok()) return draft.status();
      Fill(draft->mutable_data(), *plan, slots, tensors);
      return Commit(*draft, wait);
    }
    std::string request = OfferRequest(to, *plan);
    AppendData(request, *plan, slots, tensors);
    auto reply = CallStore(std::move(request), WriterKey(to), wait);
    if (!reply.ok() || !reply->redirected) return reply.status();
  }
}

Result<ElementDraft> Queue::Reserve(wire::Address to, const std::vector<TensorView>& tensors,
                                    const Wait& wait) {
  std::vector<Slot> slots = SlotsFor(tensors);
  for (Slot& slot : slots) {
    if (slot.dtype == DType::kString) return Invalid("strings cannot be filled in place");
    auto size = ByteSize(slot.dtype, slot.shape);
    if (!size.ok()) return size.status();
    slot.size = *size;
  }
  auto plan = MakePlan(slots, Grouping::kElement);
  if (!plan.ok()) return plan.status();
  Result<Draft> draft = Offer(to, *plan, wait);
  if (!draft.ok()) return draft.status();
  ElementDraft element{std::move(*draft), {}};
  for (const Slot& slot : slots) element.offsets.push_back(slot.offset);
  return element;
}

Status Queue::Commit(Draft& draft, const Wait& wait, wire::CommitReply* reply) {
  SlotHold* const slot = draft.buffer_.slot_.get();
  const bool in_lane =
      slot != nullptr && slot->stage == SlotHold::kFilling && !slot->seat->inherited();
  Status status;
  if (!in_lane || !slot->seat->Publish(slot->slot, slot->position)) {
    // The store answers at once, so a deadline that the copy has outlasted cancels nothing.
    Wait patient = wait;
    patient.deadline = std::max(wait.deadline, Wait::Clock::now() + Wait::kInterruptPeriod);
    auto body = draft.Call(in_lane ? wire::Frame(wire::CommitSlotRequest{slot->Describe()})
                                   : wire::Frame(wire::CommitRequest{draft.buffer_.ref_.handle}),
                           patient);
    status = body.status();
    if (body.ok() && reply != nullptr) *reply = wire::Decode<wire::CommitReply>(*body);
  }
  if (in_lane && status.ok()) slot->stage = SlotHold::kPublished;
  return status;
}

Result<Taken> Queue::Take(wire::Selector what, const Wait& wait) {
  for (;;) {
    auto in_lane = TakeInLane(what, wait);
    if (!in_lane.ok()) return in_lane.status();
    if (*in_lane) return std::move(**in_lane);
    auto reply = CallStore(wire::Frame(wire::TakeRequest{spec_, what}), {false, what, spec_}, wait);
    if (!reply.ok()) return reply.status();
    if (!reply->redirected) return ReadTaken(*reply);
    // The grant may have ended a long wait. An interrupted caller would discard what it took next.
    if (wait.interrupted && wait.interrupted()) {
      return Status(Code::kCancelled, "the take was interrupted");
    }
  }
}

Result<Taken> Queue::ReadTaken(const Client::Reply& reply) const {
  Reader reader(reply.body);
  wire::Taken decoded = wire::Decode<wire::TakeReply>(reader).taken;
  const int64_t label = kind() == wire::Kind::kService  ? decoded.batch
                        : kind() == wire::Kind::kLatest ? decoded.version
                        : kind() == wire::Kind::kMap    ? decoded.key
                                                        : decoded.epoch;
  Taken taken{label, {}, {}, {}, {}, reply.number, decoded.lent, decoded.incarnation};
  for (const wire::Ref& ref : decoded.chunks) {
    Buffer chunk(reply.connection, {}, ref, false);
    chunk.exclusive_ = decoded.exclusive || kind() == wire::Kind::kSequence;
    taken.chunks.push_back(std::make_shared<Buffer>(std::move(chunk)));
  }
  const auto assemble = [&]() -> Status {
    if (!reader.ok()) return Damaged();
    std::vector<std::vector<TensorView>> stored;
    for (const auto& buffer : taken.chunks) {
      auto contents = ReadTensors(*buffer);
      if (!contents.ok()) return contents.status();
      stored.push_back(std::move(contents->tensors));
    }
    return AssembleTaken(std::move(decoded), std::move(stored), taken);
  };
  if (Status status = assemble(); !status.ok()) {
    taken.GiveBack();
    return status;
  }
  return taken;
}

void Queue::Leave(wire::Selector what) {
  client_.Send(wire::Frame(wire::LeaveRequest{spec_, what}));
}

Result<Taken> Queue::Call(uint64_t ticket, const std::vector<TensorView>& tensors,
                          const Wait& wait) {
  std::vector<Slot> slots = SlotsFor(tensors);
  auto plan = MakePlan(slots, Grouping::kElement);
  if (!plan.ok()) return plan.status();
  const std::string to = wire::Encode(wire::ToServers{ticket});
  if (plan->data_size == 0 || plan->data_size > static_cast<int64_t>(wire::kInlineLimit)) {
    if (Status status = Write(to, tensors, wait); !status.ok()) return status;
    return Take(wire::Encode(wire::Answer{ticket}), wait);
  }
  const wire::Offer offer{to, plan->metadata, plan->data_size};
  std::string request = wire::Frame(wire::CallRequest{spec_, offer, {}});
  AppendData(request, *plan, slots, tensors);
  auto reply = client_.Call(std::move(request), wait);
  if (!reply.ok()) return reply.status();
  return ReadTaken(*reply);
}

Status AssembleTaken(wire::Taken reply, std::vector<std::vector<TensorView>> chunks, Taken& taken) {
  const std::vector<Component>& components = reply.components;
  taken.indices = std::move(reply.indices);
  taken.keys = std::move(reply.keys);
  const bool from_area = reply.runs.empty();
  const bool from_map = !reply.positions.empty();
  if (from_map && reply.positions.size() != components.size()) return Damaged();
  if (!from_area && reply.runs.size() != components.size()) return Damaged();

  for (size_t i = 0; i < components.size(); ++i) {
    Value& value =
        taken.values.emplace_back(Value{components[i].name, components[i].dtype, {}, {}, {}});
    const uint32_t whole_chunk = from_map ? i : 0;
    const std::vector<Run> runs =
        from_area ? std::vector<Run>{{whole_chunk, 0, 1}} : std::move(reply.runs[i]);
    const size_t position = from_map ? reply.positions[i] : i;
    if (!from_area && !components[i].shape) return Damaged();
    int64_t taken_rows = 0;
    for (const Run& run : runs) {
      taken_rows += run.count;
      if (run.chunk >= chunks.size()) return Damaged();
      // A barrier's chunk has only the component that was inserted.
      const size_t index = from_area || chunks[run.chunk].size() > 1 ? position : 0;
      if (index >= chunks[run.chunk].size()) return Damaged();
      const TensorView& tensor = chunks[run.chunk][index];
      const int64_t rows = from_area ? 1 : tensor.shape.empty() ? 0 : tensor.shape[0];
      const bool fits =
          from_area ||
          (rows > 0 && Shape(tensor.shape.begin() + 1, tensor.shape.end()) == *components[i].shape);
      if (!fits || tensor.dtype != value.dtype || int64_t{run.first} + run.count > rows)
        return Damaged();
      Status status = AddRows(tensor, rows, run.first, run.count, value);
      if (!status.ok()) return status;
    }
    value.shape = from_area ? chunks[whole_chunk][position].shape : *components[i].shape;
    if (!from_area) value.shape.insert(value.shape.begin(), taken_rows);
    if (reply.lent && !runs.empty()) value.BorrowFrom(taken.chunks[runs[0].chunk]);
  }
  return {};
}

}  // namespace tfplasma::internal
