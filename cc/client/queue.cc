#include "cc/client/queue.h"

#include "cc/client/connection.h"
#include "cc/copy/copy.h"

namespace tfplasma::internal {
namespace {

struct Run {
  uint32_t chunk, first, count;
};

std::vector<Component> TakeComponents(Reader& reader) {
  constexpr size_t kLeastSize = 10;
  std::vector<Component> components(reader.TakeCount(kLeastSize));
  for (Component& component : components) {
    component.name = reader.TakeText();
    component.dtype = static_cast<DType>(reader.Take<uint8_t>());
    const bool ranked = reader.TakeBool();
    component.shape = reader.TakeList<int64_t>();
    if (!ranked) component.shape.reset();
  }
  return components;
}

// A taken chunk's tensors, and the strings of the one that has been asked for.
struct Chunk {
  // Adds `count` of the equal `rows` of a tensor to `value`.
  Status AddRows(size_t index, int64_t rows, int64_t first, int64_t count, Value& value) {
    const TensorView& tensor = tensors[index];
    if (tensor.dtype != DType::kString) {
      const size_t row_size = tensor.bytes.size() / rows;
      value.pieces.push_back(tensor.bytes.substr(first * row_size, count * row_size));
      return {};
    }
    if (decoded_index != index) {
      auto decoded = DecodeStrings(tensor);
      if (!decoded.ok()) return decoded.status();
      strings = std::move(*decoded);
      decoded_index = index;
    }
    const size_t row_size = strings.size() / rows;
    const auto start = strings.begin() + first * row_size;
    value.pieces.insert(value.pieces.end(), start, start + count * row_size);
    return {};
  }

  std::vector<TensorView> tensors;
  std::vector<std::string_view> strings = {};
  std::optional<size_t> decoded_index = {};
};

}  // namespace

std::string QueueSpec::Encode() const {
  std::string bytes;
  Append(bytes, uint8_t{barrier});
  AppendText(bytes, name);
  Append(bytes, uint8_t{is_private}, incarnation, capacity, memory_limit, producers,
         static_cast<uint32_t>(components.size()));
  for (const Component& component : components) {
    const Shape shape = component.shape.value_or(Shape());
    AppendText(bytes, component.name);
    Append(bytes, static_cast<uint8_t>(component.dtype), uint8_t{component.shape.has_value()},
           static_cast<uint32_t>(shape.size()));
    for (const int64_t dimension : shape) Append(bytes, dimension);
  }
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

std::string Queue::Request(Kind kind) const { return Frame(kind).append(spec_); }

Result<QueueSpec> Queue::Open(bool complete, const Wait& wait) {
  std::string request = Request(Kind::kOpen);
  Append(request, uint8_t{complete});
  auto body = client_.CallForBody(std::move(request), wait);
  if (!body.ok()) return body.status();
  Reader reader(*body);
  return QueueSpec{reader.TakeBool(),       std::string(reader.TakeText()), reader.TakeBool(),
                   reader.Take<uint64_t>(), reader.Take<int64_t>(),         reader.Take<int64_t>(),
                   reader.Take<int64_t>(),  TakeComponents(reader)};
}

Result<std::pair<int64_t, int64_t>> Queue::Control(Action action, int64_t producer,
                                                   std::string_view text, const Wait& wait) {
  std::string request = Request(Kind::kControl);
  Append(request, action, producer);
  AppendText(request, text);
  auto body = client_.CallForBody(std::move(request), wait);
  if (!body.ok()) return body.status();
  Reader reader(*body);
  return std::pair{reader.Take<int64_t>(), reader.Take<int64_t>()};
}

std::string Queue::OfferRequest(const Target& target, const Plan& plan) const {
  std::string request = Request(Kind::kOffer);
  Append(request, target.producer, target.component, static_cast<uint32_t>(target.keys.size()));
  for (const std::string_view key : target.keys) AppendText(request, key);
  AppendText(request, plan.metadata);
  Append(request, plan.data_size);
  return request;
}

Result<Draft> Queue::Offer(const Target& target, const Plan& plan, const Wait& wait) {
  auto reply = client_.Call(OfferRequest(target, plan), wait);
  if (!reply.ok()) return reply.status();
  return Draft(Buffer(std::move(reply->connection), {}, Reader(reply->body).Take<Ref>(), false));
}

Status Queue::Write(const Target& target, const std::vector<TensorView>& tensors,
                    const Wait& wait) {
  std::vector<Slot> slots = SlotsFor(tensors);
  auto plan = MakePlan(slots, Grouping::kElement);
  if (!plan.ok()) return plan.status();
  if (plan->data_size <= static_cast<int64_t>(kInlineLimit)) {
    std::string request = OfferRequest(target, *plan);
    const size_t start = request.size();
    request.resize(start + plan->data_size);
    Fill(request.data() + start, *plan, slots, tensors);
    return client_.Call(std::move(request), wait).status();
  }
  Result<Draft> draft = Offer(target, *plan, wait);
  if (!draft.ok()) return draft.status();
  Fill(draft->mutable_data(), *plan, slots, tensors);
  return Commit(*draft, wait);
}

Result<ElementDraft> Queue::Reserve(int64_t producer, const std::vector<TensorView>& tensors,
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
  Result<Draft> draft = Offer({producer, 0, {}}, *plan, wait);
  if (!draft.ok()) return draft.status();
  ElementDraft element{std::move(*draft), {}};
  for (const Slot& slot : slots) element.offsets.push_back(slot.offset);
  return element;
}

Status Queue::Commit(Draft& draft, const Wait& wait) {
  // The store answers at once, so a deadline that the copy has outlasted cancels nothing.
  Wait patient = wait;
  patient.deadline = std::max(wait.deadline, Wait::Clock::now() + Wait::kInterruptPeriod);
  return draft.Call(Frame(Kind::kCommit, draft.buffer_.ref_.handle), patient);
}

Result<Taken> Queue::Take(const TakeRequest& take, const Wait& wait) {
  std::string request = Request(Kind::kTake);
  Append(request, take.count, uint8_t{take.peek}, uint8_t{take.allow_small}, take.epoch);
  auto reply = client_.Call(std::move(request), wait);
  if (!reply.ok()) return reply.status();
  Reader reader(reply->body);
  Taken taken{reader.Take<int64_t>(), {}, {}, {}, {}, reply->number};
  const bool lent = reader.TakeBool();
  for (const Ref& ref : reader.TakeList<Ref>()) {
    taken.chunks.push_back(std::make_shared<Buffer>(Buffer(reply->connection, {}, ref, false)));
  }
  std::vector<std::vector<TensorView>> stored;
  for (const auto& buffer : taken.chunks) {
    auto contents = ReadTensors(*buffer);
    if (!contents.ok()) return contents.status();
    stored.push_back(std::move(contents->tensors));
  }
  if (Status status = ParseTaken(reader, std::move(stored), lent, taken); !status.ok())
    return status;
  return taken;
}

Status ParseTaken(Reader& reader, std::vector<std::vector<TensorView>> stored, bool lent,
                  Taken& taken) {
  const auto damaged = [] { return Invalid("the description of a taken element is damaged"); };
  std::vector<Chunk> chunks;
  for (auto& tensors : stored) chunks.push_back({std::move(tensors)});
  const std::vector<Component> components = TakeComponents(reader);
  taken.indices = reader.TakeList<int64_t>();
  taken.keys.resize(reader.TakeCount(sizeof(uint32_t)));
  for (std::string& key : taken.keys) key = reader.TakeText();
  const bool from_area = reader.TakeCount(sizeof(uint32_t)) == 0;

  for (size_t i = 0; i < components.size(); ++i) {
    Value& value =
        taken.values.emplace_back(Value{components[i].name, components[i].dtype, {}, {}, {}});
    const std::vector<Run> runs = from_area ? std::vector<Run>{{0, 0, 1}} : reader.TakeList<Run>();
    if (!from_area && !components[i].shape) return damaged();
    for (const Run& run : runs) {
      const size_t index = from_area ? i : 0;
      if (run.chunk >= chunks.size() || index >= chunks[run.chunk].tensors.size()) return damaged();
      Chunk& chunk = chunks[run.chunk];
      const TensorView& tensor = chunk.tensors[index];
      const int64_t rows = from_area ? 1 : tensor.shape.empty() ? 0 : tensor.shape[0];
      const bool fits =
          from_area ||
          (rows > 0 && Shape(tensor.shape.begin() + 1, tensor.shape.end()) == *components[i].shape);
      if (!fits || tensor.dtype != value.dtype || int64_t{run.first} + run.count > rows)
        return damaged();
      Status status = chunk.AddRows(index, rows, run.first, run.count, value);
      if (!status.ok()) return status;
    }
    value.shape = from_area ? chunks[0].tensors[i].shape : *components[i].shape;
    if (!from_area) value.shape.insert(value.shape.begin(), taken.keys.size());
    if (lent && !runs.empty()) value.BorrowFrom(taken.chunks[runs[0].chunk]);
  }
  return reader.ok() ? Status() : damaged();
}

}  // namespace tfplasma::internal
