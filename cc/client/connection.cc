#include "cc/client/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_set>

#include "cc/client/socket.h"

namespace tfplasma::internal {
namespace {

// These are never destroyed, because other threads may still run while the process exits.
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
  if (!memory.ok()) return fail(Status(Code::kUnavailable, memory.status().message()));
  connection->channel_->UseRing(std::move(welcome->ring));
  connection->memory_ = *memory;
  connection->session_ = welcome->session;
  connection->capacity_ = welcome->capacity;
  return connection;
}

// The socket is opened and closed under process_mutex, so that no fork can leak it to a child.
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

Result<std::shared_ptr<void>> Connection::PrepareForPageLock(
    const std::shared_ptr<Connection>& connection, int64_t piece, const Wait& wait) {
  std::string request = wire::Frame(wire::LockRequest{piece});
  const auto reply = connection->channel_->Call(request, wait, [](std::string_view body) {
    return wire::Frame(wire::UnlockRequest{wire::Decode<wire::LockReply>(body).piece});
  });
  if (!reply) return Status(Code::kUnavailable, "the store at " + connection->path_ + " has gone");
  if (!reply->ok()) return reply->status();
  return std::shared_ptr<void>(connection.get(), [connection, piece](void*) {
    connection->channel_->Send(wire::Frame(wire::UnlockRequest{piece}));
  });
}

void Connection::AddView(uint64_t handle, bool draft) {
  const std::lock_guard lock(process_mutex);
  Hold& hold = holds_[handle];
  ++hold.views;
  ++hold.granted;
  hold.draft = draft;
}

void Connection::AddViewOfSlot(uint64_t handle) {
  const std::lock_guard lock(process_mutex);
  ++holds_[handle].views;
}

void Connection::MarkReclaimable(uint64_t handle) {
  const std::lock_guard lock(process_mutex);
  holds_[handle].reclaimable = true;
}

void Connection::DropView(uint64_t handle, SlotHold* slot) {
  Hold last;
  {
    const std::lock_guard lock(process_mutex);
    const auto hold = holds_.find(handle);
    // This is under the mutex, so that a fork never lists a slot that has been given up.
    if (slot != nullptr && slot->End(hold->second.shared_with_child)) ++hold->second.granted;
    if (--hold->second.views > 0) return;
    last = hold->second;
    holds_.erase(hold);
  }
  if (last.granted == 0) return;
  channel_->Send(wire::Frame(wire::ReleaseRequest{handle, last.granted, last.reclaimable}));
}

void Connection::GiveUp(uint32_t request,
                        const std::vector<std::shared_ptr<const Buffer>>& chunks) {
  if (SlotHold* const slot = chunks.front()->slot_.get()) {
    slot->stage = SlotHold::kReturned;
    slot->seat->lane().Close();  // No later element may be taken first.
    return channel_->Send(wire::Frame(wire::ReturnSlotRequest{slot->Describe()}));
  }
  {
    const std::lock_guard lock(process_mutex);
    for (const auto& chunk : chunks) --holds_[chunk->ref_.handle].granted;
  }
  std::string frame = wire::Frame(wire::GiveUpRequest{});
  Finish(frame, request);
  channel_->Send(frame);
}

void Connection::ReleaseForEndedChildren() {
  if (!has_dependents_) return;
  std::vector<uint64_t> handles;
  {
    const std::lock_guard lock(process_mutex);
    const auto lives = [](const Dependent& child) {
      pollfd pipe{child.sign_of_life.get(), 0, 0};
      return poll(&pipe, 1, 0) != 1 || (pipe.revents & POLLHUP) == 0;
    };
    const auto ended = std::partition(dependents_.begin(), dependents_.end(), lives);
    for (auto child = ended; child != dependents_.end(); ++child) {
      handles.insert(handles.end(), child->handles.begin(), child->handles.end());
    }
    dependents_.erase(ended, dependents_.end());
    has_dependents_ = !dependents_.empty();
  }
  for (const uint64_t handle : handles) DropView(handle, nullptr);
}

void Connection::Shutdown() {
  std::string aborts;
  {
    const std::lock_guard lock(process_mutex);
    for (const auto& [handle, hold] : holds_) {
      if (hold.draft) aborts += wire::Frame(wire::AbortRequest{handle});
    }
    for (const std::shared_ptr<Seat>& seat : seats_) seat->lane().Close();
  }
  channel_->CancelAll();
  channel_->Send(aborts);
}

std::shared_ptr<Seat> Connection::FindSeat(const SeatKey& key) const {
  for (const std::shared_ptr<Seat>& seat : seats_) {
    if (seat->key() == key && !seat->lane().state().closed) return seat;
  }
  return nullptr;
}

void Connection::AddSeat(const SeatKey& key, std::string_view grant) {
  auto seat = std::make_shared<Seat>(key, wire::Decode<wire::Grant>(grant), *memory_, *channel_);
  const std::lock_guard lock(process_mutex);
  seats_.push_back(std::move(seat));
}

void Connection::LeaveClosedLanes() {
  std::string departures;
  {
    const std::lock_guard lock(process_mutex);
    const auto is_needed = [](const std::shared_ptr<Seat>& seat) {
      return seat.use_count() > 1 || !seat->lane().state().closed;
    };
    const auto unneeded = std::partition(seats_.begin(), seats_.end(), is_needed);
    for (auto seat = unneeded; seat != seats_.end(); ++seat) {
      departures += wire::Frame(wire::LeaveLaneRequest{(*seat)->grant().lane});
    }
    seats_.erase(unneeded, seats_.end());
  }
  if (!departures.empty()) channel_->Send(departures);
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
        Seat::DisownAll();
        for (Connection* connection : connections) connection->AfterForkInChild();
        process_mutex.unlock();
      });
}

void Connection::BeforeFork() {
  if (holds_.empty() || OpenSessionForChild()) return;
  // Without a pipe, the parent never learns that the child has ended, and keeps its holds.
  if (int ends[2]; pipe2(ends, O_CLOEXEC) == 0) {
    parents_end_ = Descriptor(ends[0]);
    childs_end_ = Descriptor(ends[1]);
  }
}

bool Connection::OpenSessionForChild() {
  const Wait wait = Wait::Milliseconds(kForkTimeoutMs);
  auto channel = std::make_unique<Channel>(NewSocket(), path_);
  Result<Welcome> welcome = Handshake(channel->fd(), path_, wait);
  if (!welcome.ok() || !memory_->Maps(welcome->file.get())) return false;
  channel->UseRing(std::move(welcome->ring));
  wire::AdoptRequest adopt{session_, {}};
  for (const auto& [handle, hold] : holds_) adopt.handles.push_back(handle);
  std::string request = wire::Frame(adopt);
  const auto reply = channel->Call(request, wait, nullptr);
  if (!reply || !reply->ok()) return false;
  child_channel_ = std::move(channel);
  child_session_ = welcome->session;
  forking_pid_ = getpid();
  return true;
}

void Connection::AfterForkInParent() {
  if (child_channel_ == nullptr && !holds_.empty()) {
    // Count an extra view of each object, so that we do not release it while the child lives.
    Dependent& child = dependents_.emplace_back(Dependent{std::move(parents_end_), {}});
    for (auto& [handle, hold] : holds_) {
      ++hold.views;
      hold.shared_with_child = true;
      child.handles.push_back(handle);
    }
    childs_end_ = Descriptor();
    has_dependents_ = true;
  }
  child_channel_.reset();
}

void Connection::AfterForkInChild() {
  dependents_.clear();  // They are this child's siblings.
  parents_end_ = Descriptor();
  // The child's end stays open until the child exits, since its own children may depend on it.
  static_cast<void>(childs_end_.release());
  seats_.clear();
  channel_->MarkLost();
  channel_->UseRing(nullptr);
  // The old channel is leaked, because it refers to the stacks of threads that the child lacks.
  Descriptor parents_socket = channel_.release()->TakeSocket();
  if (child_channel_ != nullptr) {
    channel_ = std::move(child_channel_);
    session_ = child_session_;
    for (auto& [handle, hold] : holds_) hold = {hold.views, 1};
    channel_->Send(wire::Frame(wire::ForkedRequest{forking_pid_, getpid()}));
    return;
  }
  // The child has no session of its own, so the client will dial again. Inherited views depend on
  // the parent's session, so the child keeps that socket open but never uses it.
  channel_ =
      std::make_unique<Channel>(holds_.empty() ? Descriptor() : std::move(parents_socket), path_);
  channel_->MarkLost();
}

}  // namespace tfplasma::internal
