#include "cc/client/connection.h"

#include <pthread.h>
#include <unistd.h>

#include <unordered_set>

#include "cc/client/socket.h"

namespace tfplasma::internal {
namespace {

// Never destroyed: other threads may still run while the process exits.
std::mutex& process_mutex = *new std::mutex;
std::unordered_set<Connection*>& connections = *new std::unordered_set<Connection*>;

constexpr int64_t kForkTimeoutMs = 1000;

}  // namespace

std::mutex& ProcessMutex() { return process_mutex; }

Result<std::shared_ptr<Connection>> Connection::Dial(const std::string& path, const Wait& wait) {
  const auto fail = [&](const Status& status) {
    return Status(status.code(),
                  "cannot connect to the store at " + path + ": " + status.message());
  };
  std::shared_ptr<Connection> connection(new Connection(path));
  Result<Welcome> welcome = Handshake(connection->channel_->fd(), path, wait);
  if (!welcome.ok()) return fail(welcome.status());
  const std::lock_guard lock(process_mutex);
  auto memory = Memory::Open(std::move(welcome->file), welcome->file_size);
  if (!memory.ok()) return fail(memory.status());
  connection->channel_->UseRing(std::move(welcome->ring));
  connection->memory_ = *memory;
  connection->session_ = welcome->session;
  connection->capacity_ = welcome->capacity;
  return connection;
}

// The socket is made and closed under the lock, so that no fork can leak it to a child.
Connection::Connection(const std::string& path) : path_(path) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, InstallForkHandlers);
  const std::lock_guard lock(process_mutex);
  channel_ = std::make_unique<Channel>(NewSocket(), path);
  connections.insert(this);
}

Connection::~Connection() {
  const std::lock_guard lock(process_mutex);
  connections.erase(this);
  channel_.reset();
}

Result<std::shared_ptr<void>> Connection::Lock(const std::shared_ptr<Connection>& connection,
                                               int64_t piece, const Wait& wait) {
  std::string request = Frame(Kind::kLock, piece);
  const auto reply = connection->channel_->Call(request, wait, [](std::string_view body) {
    return Frame(Kind::kUnlock, Reader(body).Take<int64_t>());
  });
  if (!reply) return Status(Code::kUnavailable, "the store at " + connection->path_ + " has gone");
  if (!reply->ok()) return reply->status();
  return std::shared_ptr<void>(connection.get(), [connection, piece](void*) {
    connection->channel_->Send(Frame(Kind::kUnlock, piece));
  });
}

void Connection::AddView(uint64_t handle, bool draft) {
  const std::lock_guard lock(process_mutex);
  Hold& hold = holds_[handle];
  ++hold.views;
  ++hold.granted;
  hold.draft = draft;
}

void Connection::MarkReclaimable(uint64_t handle) {
  const std::lock_guard lock(process_mutex);
  holds_[handle].reclaimable = true;
}

void Connection::DropView(uint64_t handle) {
  Hold last;
  {
    const std::lock_guard lock(process_mutex);
    const auto hold = holds_.find(handle);
    if (--hold->second.views > 0) return;
    last = hold->second;
    holds_.erase(hold);
  }
  channel_->Send(Frame(Kind::kRelease, handle, last.granted, uint8_t{last.reclaimable}));
}

void Connection::GiveUp(uint32_t request,
                        const std::vector<std::shared_ptr<const Buffer>>& chunks) {
  {
    const std::lock_guard lock(process_mutex);
    for (const auto& chunk : chunks) --holds_[chunk->ref_.handle].granted;
  }
  std::string frame = Frame(Kind::kGiveUp);
  Finish(frame, request);
  channel_->Send(frame);
}

void Connection::Shutdown() {
  std::string aborts;
  {
    const std::lock_guard lock(process_mutex);
    for (const auto& [handle, hold] : holds_) {
      if (hold.draft) aborts += Frame(Kind::kAbort, handle);
    }
  }
  channel_->CancelAll();
  channel_->Send(aborts);
}

void Connection::InstallForkHandlers() {
  pthread_atfork(
      [] {
        process_mutex.lock();
        for (Connection* connection : connections) connection->BeforeFork();
      },
      [] {
        for (Connection* connection : connections) connection->AfterForkInParent();
        process_mutex.unlock();
      },
      [] {
        for (Connection* connection : connections) connection->AfterForkInChild();
        process_mutex.unlock();
      });
}

void Connection::BeforeFork() {
  if (holds_.empty()) return;
  const Wait wait = Wait::Milliseconds(kForkTimeoutMs);
  auto channel = std::make_unique<Channel>(NewSocket(), path_);
  Result<Welcome> welcome = Handshake(channel->fd(), path_, wait);
  if (!welcome.ok() || !memory_->Maps(welcome->file.get())) return;
  channel->UseRing(std::move(welcome->ring));
  std::string request = Frame(Kind::kAdopt, session_, static_cast<uint32_t>(holds_.size()));
  for (const auto& [handle, hold] : holds_) Append(request, handle);
  if (const auto reply = channel->Call(request, wait, nullptr); reply && reply->ok()) {
    child_channel_ = std::move(channel);
    child_session_ = welcome->session;
    forking_pid_ = getpid();
  }
}

void Connection::AfterForkInParent() {
  if (child_channel_ == nullptr) {
    // The child has no holds of its own, so ours must never be released.
    for (auto& [handle, hold] : holds_) ++hold.views;
  }
  child_channel_.reset();
}

void Connection::AfterForkInChild() {
  channel_->MarkLost();
  channel_->UseRing(nullptr);
  // Leaked, because it refers to the stacks of threads that the child does not have.
  Descriptor parents_socket = channel_.release()->TakeSocket();
  if (child_channel_ != nullptr) {
    channel_ = std::move(child_channel_);
    session_ = child_session_;
    for (auto& [handle, hold] : holds_) hold = {hold.views, 1};
    channel_->Send(Frame(Kind::kForked, forking_pid_, getpid()));
    return;
  }
  // With no session of its own, the client dials again. Any inherited views rest on the
  // parent's session, which the unused socket then keeps open.
  channel_ =
      std::make_unique<Channel>(holds_.empty() ? Descriptor() : std::move(parents_socket), path_);
  channel_->MarkLost();
}

}  // namespace tfplasma::internal
