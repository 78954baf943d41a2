#include "cc/client/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstdio>
#include <thread>

#include "cc/client/protocol.h"
#include "cc/client/socket.h"

namespace tfplasma::internal {
namespace {

// How long to sleep before looking again for room in a full ring. The store does not wake a client
// when it makes room, but normally empties the ring within this time.
constexpr std::chrono::microseconds kRoomPause{200};

}  // namespace

std::optional<Result<std::string>> Channel::Call(std::string& request, const Wait& wait,
                                                 Undo undo) {
  if (lost_) return std::nullopt;
  MutexLock lock(mutex_);
  while (++last_number_ == 0 || pending_.count(last_number_) != 0) continue;
  const uint32_t number = last_number_;
  Finish(request, number);
  const uint64_t position = ring_->written() + unsent_.size() - sent_of_unsent_;
  Write(request);
  if (lost_) return std::nullopt;
  if (cancel_all_) WriteAboutRequest(wire::Frame(wire::CancelRequest{}), number);

  Caller caller;
  pending_[number] = {&caller, undo};
  const auto start = Clock::now();
  Code ended = Await(lock, caller, wait);
  if (ended != Code::kOk) WriteAboutRequest(wire::Frame(wire::CancelRequest{}), number);
  if (ended == Code::kDeadlineExceeded &&
      Await(lock, caller, {Clock::now() + wait.grace, wait.interrupted, {}, wait.warn}) ==
          Code::kCancelled) {
    ended = Code::kCancelled;
  }
  if (ended == Code::kCancelled)
    Await(lock, caller, {Clock::now() + Wait::kDefaultGrace, nullptr, {}, wait.warn});
  WakeNextReceiver();
  if (caller.reply) PassOnNotices(lock, caller, wait);
  if (caller.reply) {
    const Status& status = caller.reply->status();
    if (status.code() == Code::kDeadlineExceeded && ended != Code::kOk) {
      return Status(ended, status.message());
    }
    // An interrupted caller discards its result, which would lose the elements that it took. So
    // check once more for an interruption, and have the store undo the take.
    if (status.ok() && Reader(request).Take<Header>().kind == wire::TakeRequest::kKind) {
      lock.unlock();
      const bool waited = caller.warned || Clock::now() - start > kNoticeableWait;
      if (ended == Code::kCancelled || (waited && wait.interrupted && wait.interrupted())) {
        lock.lock();
        WriteAboutRequest(wire::Frame(wire::GiveUpRequest{}), number);
        return Status(Code::kCancelled, "the take was interrupted, and has been undone");
      }
    }
    return std::move(caller.reply);
  }
  pending_[number].caller = nullptr;
  WriteAboutRequest(wire::Frame(wire::GiveUpRequest{}), number);
  // If the store died while it was awake, writing to its ring gave no error. Its read position
  // shows whether it ever saw this request.
  if (lost_ && ring_->read_by_store() <= position) return std::nullopt;
  if (lost_) return LostError();
  if (ended == Code::kDeadlineExceeded && wire::IsLasting(Reader(request).Take<Header>().kind)) {
    return Status(Code::kUnavailable,
                  "the store at " + path_ + " does not answer, so the call may yet take effect");
  }
  return Status(ended, "the store at " + path_ + " does not answer");
}

// Returns kOk if the reply has come or the connection is lost, and otherwise what ended the wait.
Code Channel::Await(MutexLock& lock, Caller& caller, const Wait& wait) {
  auto next_check = Clock::now() + Wait::kInterruptPeriod;
  while (!caller.reply && !lost_) {
    const auto now = Clock::now();
    if (now >= std::min(wait.deadline, cancel_all_.value_or(wait.deadline))) {
      return Code::kDeadlineExceeded;
    }
    if (!caller.notices.empty()) {
      PassOnNotices(lock, caller, wait);
    } else if (now < next_check) {
      ReadOrSleep(lock, caller, std::min(wait.deadline, next_check));
    } else if (wait.interrupted) {
      WakeNextReceiver();
      lock.unlock();
      const bool interrupted = wait.interrupted();
      lock.lock();
      if (interrupted) return Code::kCancelled;
      next_check = Clock::now() + Wait::kInterruptPeriod;
    } else {
      next_check = now + Wait::kDefaultGrace;  // Nothing wakes this thread for CancelAll.
    }
  }
  return Code::kOk;
}

void Channel::PassOnNotices(MutexLock& lock, Caller& caller, const Wait& wait) {
  if (caller.notices.empty()) return;
  const std::vector<std::string> notices = std::exchange(caller.notices, {});
  caller.warned = true;
  WakeNextReceiver();
  lock.unlock();
  for (const std::string& notice : notices) {
    if (wait.warn) {
      wait.warn(notice);
    } else {
      std::fprintf(stderr, "tfplasma: %s\n", notice.c_str());
    }
  }
  lock.lock();
}

// Makes one step of a wait: it reads replies if no other thread is the receiver, and otherwise
// sleeps.
void Channel::ReadOrSleep(MutexLock& lock, Caller& caller, Clock::time_point until) {
  const bool writing = !unsent_.empty();
  if (!has_receiver_) {
    has_receiver_ = true;
    lock.unlock();
    const bool open = ReadRing(until, writing);
    lock.lock();
    if (open && ring_->StoreIsBlocked()) Transmit({});
    DeliverReplies();
    has_receiver_ = false;
    if (!open) DropConnection();
  } else if (writing) {
    // The receiver may have gone to sleep before there was anything to write, or may soon leave, so
    // this thread waits for room itself.
    lock.unlock();
    AwaitRoom();
    lock.lock();
  } else {
    caller.sleeping = true;
    caller.wake.wait_until(lock, until);
    caller.sleeping = false;
  }
  Write({});
}

bool Channel::ReadRing(Clock::time_point until, bool writing) {
  bool open = true;
  const auto ready = [&] { return ring_->Readable() || (writing && ring_->Writable()); };
  spinning_.Await(ready, [&] {
    ring_->SetAsleep(true);
    if (!ready() &&
        Poll(fd(), POLLIN, writing ? std::min(until, Clock::now() + kRoomPause) : until)) {
      char doorbells[64];
      const ssize_t size = recv(fd(), doorbells, sizeof(doorbells), 0);
      open = size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
    }
    ring_->SetAsleep(false);
    return ready();
  });
  return ring_->ReadInto(received_) && open;
}

void Channel::AwaitRoom() const {
  if (!ring_->Writable()) std::this_thread::sleep_for(kRoomPause);
}

void Channel::DeliverReplies() {
  std::string_view rest = received_;
  while (rest.size() >= sizeof(Header)) {
    const auto header = Reader(rest).Take<Header>();
    if (header.size > rest.size() - sizeof(Header)) break;
    const std::string_view body = rest.substr(sizeof(Header), header.size);
    rest.remove_prefix(sizeof(Header) + header.size);

    const auto entry = pending_.find(header.request);
    if (entry == pending_.end()) continue;
    const auto [caller, undo] = entry->second;
    if (header.kind == wire::kNotice) {
      if (caller == nullptr) continue;
      caller->notices.emplace_back(body);
      caller->wake.notify_one();
      continue;
    }
    pending_.erase(entry);
    const auto code = static_cast<Code>(header.kind);
    if (caller == nullptr) {
      if (code == Code::kOk && undo != nullptr) Write(undo(body));
      continue;
    }
    if (code == Code::kOk) {
      caller->reply = std::string(body);
    } else {
      caller->reply = Status(code, std::string(body));
    }
    caller->wake.notify_one();
  }
  received_.erase(0, received_.size() - rest.size());
}

// Wakes a sleeping caller to become the receiver, if there is no receiver now.
void Channel::WakeNextReceiver() {
  if (has_receiver_) return;
  for (const auto& [number, pending] : pending_) {
    if (pending.caller != nullptr && pending.caller->sleeping) {
      return pending.caller->wake.notify_one();
    }
  }
}

// Sends as much as fits now, and keeps the rest in unsent_.
void Channel::Write(std::string_view frames) {
  const bool behind = !unsent_.empty();
  if (behind) frames = std::string_view(unsent_.append(frames)).substr(sent_of_unsent_);
  if (frames.empty() || lost_) return;
  const ssize_t sent = Transmit(frames);
  if (sent < 0) return DropConnection();
  stalled_ = stalled_ && sent == 0;
  if (behind) {
    sent_of_unsent_ += sent;
    if (sent_of_unsent_ > unsent_.size() / 2) unsent_.erase(0, std::exchange(sent_of_unsent_, 0));
  } else if (static_cast<size_t>(sent) < frames.size()) {
    unsent_ = frames.substr(sent);
  }
}

ssize_t Channel::Transmit(std::string_view bytes) {
  const ssize_t sent = ring_->Write(bytes);
  const bool rung = !ring_->ClaimDoorbell() || send(fd(), "", 1, MSG_NOSIGNAL) >= 0;
  return rung || (errno != EPIPE && errno != ECONNRESET) ? sent : -1;
}

// Writes a frame, such as a Cancel, that refers to an earlier request by its number.
void Channel::WriteAboutRequest(std::string frame, uint32_t number) {
  Finish(frame, number);
  Write(frame);
}

void Channel::DropConnection() {
  lost_ = true;
  unsent_.clear();
  sent_of_unsent_ = 0;
  for (const auto& [number, pending] : pending_) {
    if (pending.caller != nullptr) pending.caller->wake.notify_one();
  }
}

void Channel::Send(std::string_view frames) {
  if (lost_) return;
  MutexLock lock(mutex_);
  Write(frames);
  if (unsent_.empty()) return;
  const auto until = Clock::now() + Wait::kDefaultGrace;
  while (!unsent_.empty() && !stalled_) {
    lock.unlock();
    AwaitRoom();
    lock.lock();
    Write({});
    stalled_ = !unsent_.empty() && Clock::now() >= until;
  }
}

void Channel::CancelAll() {
  if (lost_) return;
  const MutexLock lock(mutex_);
  cancel_all_ = Clock::now() + Wait::kDefaultGrace;
  for (const auto& [number, pending] : pending_)
    WriteAboutRequest(wire::Frame(wire::CancelRequest{}), number);
}

}  // namespace tfplasma::internal
