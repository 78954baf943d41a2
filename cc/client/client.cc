#include "cc/client/client.h"

#include "cc/client/connection.h"
#include "cc/client/socket.h"
#include "cc/copy/copy.h"

namespace tfplasma {
namespace {

namespace wire = internal::wire;
using internal::ProcessMutex;
using internal::Reader;
using wire::Decode;
using wire::Frame;
using wire::Presence;

Status Disconnected() { return Status(Code::kUnavailable, "the client is disconnected"); }

std::string ReleaseOnce(const wire::Ref& ref) {
  return Frame(wire::ReleaseRequest{ref.handle, 1, false});
}

std::string UndoCreate(std::string_view body) {
  return ReleaseOnce(Decode<wire::CreateReply>(body).ref);
}

std::string UndoGet(std::string_view body) {
  std::string releases;
  for (const wire::Result& result : Decode<wire::GetReply>(body).results) {
    if (result.presence == Presence::kFound) releases += ReleaseOnce(result.ref);
  }
  return releases;
}

Status Missing(const ObjectId& id, Presence presence, bool timed_out) {
  if (presence == Presence::kNoRoom) {
    return Status(Code::kResourceExhausted,
                  "store full: object " + id.Hex() +
                      " is spilled, and does not fit back in until something else is released");
  }
  if (presence == Presence::kDamaged) {
    return Status(Code::kInternal, "object " + id.Hex() +
                                       " is damaged or unreadable in the store's spill directory");
  }
  if (presence == Presence::kEvicted) {
    return Status(Code::kNotFound, "object " + id.Hex() +
                                       " was evicted, because its store is a cache: pin it, or "
                                       "start the store without --evict");
  }
  const char* const why =
      presence == Presence::kUnsealed ? "is not sealed yet" : "is not in the store";
  return Status(timed_out ? Code::kDeadlineExceeded : Code::kCancelled,
                (timed_out ? "timed out: object " : "cancelled: object ") + id.Hex() + " " + why);
}

}  // namespace

Client::Client(std::string socket) : socket_(internal::Anchored(std::move(socket))) {}

Status Client::Connect(const Wait& wait) { return FindOrDial(nullptr, wait).status(); }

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

// Returns the client's connection. It first dials if there is none, or if the current one is
// `lost`.
Result<Client::ConnectionPtr> Client::FindOrDial(const ConnectionPtr& lost, const Wait& wait) {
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
    auto acquired = FindOrDial(connection, wait);
    if (!acquired.ok()) return acquired.status();
    connection = std::move(*acquired);
    connection->ReleaseForEndedChildren();
    const uint64_t limit = connection->capacity() + wire::kFrameAllowance;
    if (request.size() - sizeof(internal::Header) > limit) {
      return Status(Code::kInvalidArgument,
                    "a request may have at most " + std::to_string(limit) + " bytes");
    }
    if (auto reply = connection->channel().Call(request, wait, undo)) {
      // The store reports a wait that Disconnect cancelled with the same code as a deadline.
      const bool ended = reply->status().code() == Code::kDeadlineExceeded;
      if (static_cast<uint32_t>(reply->status().code()) == wire::kUseLane) {
        return Reply{std::move(connection), reply->status().message(), 0, true};
      }
      if (!reply->ok()) return ended && !CheckOpen().ok() ? Disconnected() : reply->status();
      return Reply{std::move(connection), std::move(**reply),
                   Reader(request).Take<internal::Header>().request, false};
    }
  }
  return Status(Code::kUnavailable, "the store at " + socket_ + " keeps hanging up");
}

void Client::Send(std::string_view request) {
  ConnectionPtr connection;
  {
    const std::lock_guard lock(ProcessMutex());
    connection = connection_;
  }
  if (connection != nullptr) connection->channel().Send(request);
}

Result<int64_t> Client::Capacity(const Wait& wait) {
  auto connection = FindOrDial(nullptr, wait);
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
  Draft draft(Buffer(std::move(reply->connection), id, Decode<wire::Ref>(reply->body), true));
  // If Disconnect ran meanwhile, it did not see this draft. Returning here aborts it.
  if (Status open = CheckOpen(); !open.ok()) return open;
  return draft;
}

Result<Draft> Client::Create(const ObjectId& id, int64_t size, std::string_view metadata,
                             const Wait& wait) {
  const wire::CreateRequest create{id, size, static_cast<int64_t>(metadata.size())};
  auto draft = CallForDraft(Frame(create), id, wait);
  if (draft.ok()) Copy(draft->mutable_data() + size, metadata.data(), metadata.size());
  return draft;
}

Result<Draft> Client::Reclaim(const ObjectId& id, const Wait& wait) {
  return CallForDraft(Frame(wire::ReclaimRequest{id}), id, wait);
}

Status Client::Put(const ObjectId& id, int64_t size, const std::function<void(char*)>& fill,
                   std::string_view metadata, bool pin, const Wait& wait) {
  if (size >= 0 && size + metadata.size() <= wire::kInlineLimit) {
    // The contents come last, so `fill` can write them straight into the frame.
    std::string request =
        Frame(wire::PutRequest{id, size, static_cast<int64_t>(metadata.size()), pin, {}});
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
      Call(Frame(wire::GetRequest{time_left, ids}),
           time_left ? wait : Wait{Wait::Clock::now() + wait.grace, wait.interrupted, {}}, UndoGet);
  if (!reply.ok()) return reply.status();
  std::vector<Result<Buffer>> buffers;
  buffers.reserve(ids.size());
  bool complete = true;
  Reader reader(reply->body);
  for (const ObjectId& id : ids) {
    const auto [presence, ref] = Decode<wire::Result>(reader);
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
  auto reply = Call(Frame(wire::ContainsRequest{id}), wait);
  if (!reply.ok()) return reply.status();
  return Decode<wire::ContainsReply>(reply->body).found;
}

Status Client::Delete(const std::vector<ObjectId>& ids, const Wait& wait) {
  return Call(Frame(wire::DeleteRequest{ids}), wait).status();
}

Status Client::SetPinned(const ObjectId& id, bool pinned, const Wait& wait) {
  return Call(Frame(wire::PinRequest{id, pinned}), wait).status();
}

Result<std::vector<ObjectInfo>> Client::List(const Wait& wait) {
  auto reply = Call(Frame(wire::ListRequest{}), wait);
  if (!reply.ok()) return reply.status();
  std::vector<ObjectInfo> listing;
  for (Reader reader(reply->body); reader.more();) {
    auto info = Decode<wire::Info>(reader);
    listing.push_back({info.id, info.data_size, info.metadata_size, info.created_at, info.sealed_at,
                       info.sealed, info.pinned, info.pending_delete, std::move(info.holders)});
  }
  return listing;
}

Result<int64_t> Client::Evict(int64_t bytes, const Wait& wait) {
  auto reply = Call(Frame(wire::EvictRequest{bytes}), wait);
  if (!reply.ok()) return reply.status();
  return Decode<wire::EvictReply>(reply->body).freed;
}

Status Client::SetQuota(int64_t bytes, const Wait& wait) {
  return Call(Frame(wire::SetQuotaRequest{bytes}), wait).status();
}

Result<std::string> Client::Hash(const ObjectId& id, const Wait& wait) {
  return CallForBody(Frame(wire::HashRequest{id}), wait);
}

Result<std::string> Client::DebugString(const Wait& wait) {
  return CallForBody(Frame(wire::DescribeRequest{}), wait);
}

}  // namespace tfplasma
