#include "cc/client/client.h"

#include "cc/client/connection.h"
#include "cc/copy/copy.h"

namespace tfplasma {
namespace {

using internal::Append;
using internal::Frame;
using internal::Kind;
using internal::Presence;
using internal::ProcessMutex;
using internal::Reader;
using internal::Ref;

Status Disconnected() { return Status(Code::kUnavailable, "the client is disconnected"); }

std::string WithIds(std::string frame, const std::vector<ObjectId>& ids) {
  Append(frame, static_cast<uint32_t>(ids.size()));
  for (const ObjectId& id : ids) Append(frame, id);
  return frame;
}

std::string ReleaseOnce(const Ref& ref) {
  return Frame(Kind::kRelease, ref.handle, uint64_t{1}, uint8_t{false});
}

std::string UndoCreate(std::string_view body) { return ReleaseOnce(Reader(body).Take<Ref>()); }

std::string UndoGet(std::string_view body) {
  std::string releases;
  for (Reader reader(body); reader.more();) {
    const auto presence = reader.Take<Presence>();
    const auto ref = reader.Take<Ref>();
    if (presence == Presence::kFound) releases += ReleaseOnce(ref);
  }
  return releases;
}

Status Missing(const ObjectId& id, Presence presence, bool timed_out) {
  if (presence == Presence::kNoRoom) {
    return Status(Code::kResourceExhausted,
                  "store full: object " + id.Hex() + " is spilled, and does not fit back in");
  }
  const char* const why = presence == Presence::kEvicted
                              ? "was evicted (pin it, or use a larger store)"
                          : presence == Presence::kUnsealed ? "is not sealed yet"
                                                            : "is not in the store";
  return Status(timed_out ? Code::kDeadlineExceeded : Code::kCancelled,
                (timed_out ? "timed out: object " : "cancelled: object ") + id.Hex() + " " + why);
}

}  // namespace

Status Client::Connect(const Wait& wait) { return Acquire(nullptr, wait).status(); }

void Client::Disconnect() {
  ConnectionPtr connection;
  {
    const std::lock_guard lock(ProcessMutex());
    disconnected_ = true;
    connection.swap(connection_);
  }
  if (connection != nullptr) connection->Shutdown();
}

Status Client::CheckOpen() const {
  const std::lock_guard lock(ProcessMutex());
  return disconnected_ ? Disconnected() : Status();
}

// Returns the connection, after dialling if there is none or it is `lost`.
Result<Client::ConnectionPtr> Client::Acquire(const ConnectionPtr& lost, const Wait& wait) {
  const auto usable = [&] { return connection_ != nullptr && connection_ != lost; };
  {
    const std::lock_guard lock(ProcessMutex());
    if (disconnected_) return Disconnected();
    if (usable()) return connection_;
  }
  auto dialled = internal::Connection::Dial(socket_, wait);
  if (!dialled.ok()) return dialled;
  const std::lock_guard lock(ProcessMutex());
  if (disconnected_) return Disconnected();
  if (!usable()) connection_.swap(*dialled);
  return connection_;
}

Result<Client::Reply> Client::Call(std::string request, const Wait& wait,
                                   std::string (*undo)(std::string_view)) {
  ConnectionPtr connection;
  for (int attempt = 0; attempt < 2; ++attempt) {
    auto acquired = Acquire(connection, wait);
    if (!acquired.ok()) return acquired.status();
    connection = std::move(*acquired);
    const uint64_t limit = connection->capacity() + internal::kFrameAllowance;
    if (request.size() - sizeof(internal::Header) > limit) {
      return Status(Code::kInvalidArgument,
                    "a request may have at most " + std::to_string(limit) + " bytes");
    }
    if (auto reply = connection->channel().Call(request, wait, undo)) {
      // Disconnect ends waits as a deadline does.
      const bool ended = reply->status().code() == Code::kDeadlineExceeded;
      if (!reply->ok()) return ended && !CheckOpen().ok() ? Disconnected() : reply->status();
      return Reply{std::move(connection), std::move(**reply),
                   Reader(request).Take<internal::Header>().request};
    }
  }
  return Status(Code::kUnavailable, "the store at " + socket_ + " keeps hanging up");
}

Result<int64_t> Client::Capacity(const Wait& wait) {
  auto connection = Acquire(nullptr, wait);
  if (!connection.ok()) return connection.status();
  return static_cast<int64_t>((*connection)->capacity());
}

Result<std::string> Client::CallForBody(std::string request, const Wait& wait) {
  auto reply = Call(std::move(request), wait);
  if (!reply.ok()) return reply.status();
  return std::move(reply->body);
}

Result<Draft> Client::CallForDraft(std::string request, const ObjectId& id, const Wait& wait) {
  auto reply = Call(std::move(request), wait, UndoCreate);
  if (!reply.ok()) return reply.status();
  Draft draft(Buffer(std::move(reply->connection), id, Reader(reply->body).Take<Ref>(), true));
  if (Status open = CheckOpen(); !open.ok()) return open;  // Disconnect has missed this draft.
  return draft;
}

Result<Draft> Client::Create(const ObjectId& id, int64_t size, std::string_view metadata,
                             const Wait& wait) {
  auto draft = CallForDraft(Frame(Kind::kCreate, id, size, uint64_t{metadata.size()}), id, wait);
  if (draft.ok()) Copy(draft->mutable_data() + size, metadata.data(), metadata.size());
  return draft;
}

Result<Draft> Client::Reclaim(const ObjectId& id, const Wait& wait) {
  return CallForDraft(Frame(Kind::kReclaim, id), id, wait);
}

Status Client::Put(const ObjectId& id, int64_t size, const std::function<void(char*)>& fill,
                   std::string_view metadata, bool pin, const Wait& wait) {
  if (size >= 0 && size + metadata.size() <= internal::kInlineLimit) {
    std::string request = Frame(Kind::kPut, id, size, uint64_t{metadata.size()}, uint8_t{pin});
    const size_t start = request.size();
    request.resize(start + size + metadata.size());
    fill(request.data() + start);
    metadata.copy(request.data() + start + size, metadata.size());
    return Call(std::move(request), wait).status();
  }
  Result<Draft> draft = Create(id, size, metadata, wait);
  if (!draft.ok()) return draft.status();
  fill(draft->mutable_data());
  return draft->Seal(pin, wait);
}

Status Client::Put(const ObjectId& id, std::string_view data, std::string_view metadata, bool pin,
                   const Wait& wait) {
  const auto fill = [&](char* to) { Copy(to, data.data(), data.size()); };
  return Put(id, data.size(), fill, metadata, pin, wait);
}

Result<Buffer> Client::Get(const ObjectId& id, const Wait& wait) {
  auto buffers = GetEach({id}, wait);
  if (!buffers.ok()) return buffers.status();
  return std::move(buffers->front());
}

Result<std::vector<Result<Buffer>>> Client::GetEach(const std::vector<ObjectId>& ids,
                                                    const Wait& wait) {
  const bool time_left = Wait::Clock::now() < wait.deadline;
  // With no time left the store answers at once, and there is nothing to cancel.
  auto reply =
      Call(WithIds(Frame(Kind::kGet, uint8_t{time_left}), ids),
           time_left ? wait : Wait{Wait::Clock::now() + wait.grace, wait.interrupted, {}}, UndoGet);
  if (!reply.ok()) return reply.status();
  std::vector<Result<Buffer>> buffers;
  buffers.reserve(ids.size());
  bool complete = true;
  Reader reader(reply->body);
  for (const ObjectId& id : ids) {
    const auto presence = reader.Take<Presence>();
    const auto ref = reader.Take<Ref>();
    if (presence == Presence::kFound) {
      buffers.emplace_back(Buffer(reply->connection, id, ref, false));
    } else {
      buffers.emplace_back(Missing(id, presence, Wait::Clock::now() >= wait.deadline));
      complete = false;
    }
  }
  if (Status open = complete ? Status() : CheckOpen(); !open.ok()) return open;
  return buffers;
}

Result<bool> Client::Contains(const ObjectId& id, const Wait& wait) {
  auto reply = Call(Frame(Kind::kContains, id), wait);
  if (!reply.ok()) return reply.status();
  return Reader(reply->body).TakeBool();
}

Status Client::Delete(const std::vector<ObjectId>& ids, const Wait& wait) {
  return Call(WithIds(Frame(Kind::kDelete), ids), wait).status();
}

Status Client::SetPinned(const ObjectId& id, bool pinned, const Wait& wait) {
  return Call(Frame(Kind::kPin, id, uint8_t{pinned}), wait).status();
}

Result<std::vector<ObjectInfo>> Client::List(const Wait& wait) {
  auto reply = Call(Frame(Kind::kList), wait);
  if (!reply.ok()) return reply.status();
  std::vector<ObjectInfo> listing;
  for (Reader reader(reply->body); reader.more();) {
    ObjectInfo& info = listing.emplace_back();
    info.id = reader.Take<ObjectId>();
    for (int64_t* field :
         {&info.data_size, &info.metadata_size, &info.created_at_ns, &info.sealed_at_ns}) {
      *field = reader.Take<int64_t>();
    }
    for (bool* flag : {&info.sealed, &info.pinned, &info.pending_delete}) *flag = reader.TakeBool();
    info.holders = reader.TakeList<int32_t>();
  }
  return listing;
}

Result<int64_t> Client::Evict(int64_t bytes, const Wait& wait) {
  auto reply = Call(Frame(Kind::kEvict, bytes), wait);
  if (!reply.ok()) return reply.status();
  return Reader(reply->body).Take<int64_t>();
}

Status Client::SetQuota(int64_t bytes, const Wait& wait) {
  return Call(Frame(Kind::kSetQuota, bytes), wait).status();
}

Result<std::string> Client::Hash(const ObjectId& id, const Wait& wait) {
  return CallForBody(Frame(Kind::kHash, id), wait);
}

Result<std::string> Client::DebugString(const Wait& wait) {
  return CallForBody(Frame(Kind::kDescribe), wait);
}

}  // namespace tfplasma
