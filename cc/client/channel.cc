#include "cc/client/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <thread>

#include "cc/client/socket.h"
#include "cc/client/wire.h"

namespace tfplasma::internal {
namespace {

// A store takes this long at most to empty a ring, and rings no doorbell for that.
constexpr std::chrono::microseconds kRoomPause{200};
constexpr std::chrono::milliseconds kNoticeableWait{1};

}  // namespace

std::optional<Result<std::string>> Channel::Call(std::string& request, const Wait& wait,
                                                 Undo undo) {
  if (lost_) return std::nullopt;
  Lock lock(mutex_);
  while (++last_number_ == 0 || pending_.count(last_number_) != 0) continue;
  const uint32_t number = last_number_;
  Finish(request, number);
  const uint64_t position = ring_ != nullptr ? ring_->written() + unsent_.size() : 0;
  Write(request);
  if (lost_) return std::nullopt;
  if (cancel_all_) WriteSignal(Kind::kCancel, number);

  Caller caller;
  pending_[number] = {&caller, undo};
  const auto start = Clock::now();
  Code ended = Await(lock, caller, wait);
  if (ended != Code::kOk) WriteSignal(Kind::kCancel, number);
  if (ended == Code::kDeadlineExceeded &&
      Await(lock, caller, {Clock::now() + wait.grace, wait.interrupted}) == Code::kCancelled) {
    ended = Code::kCancelled;
  }
  if (ended == Code::kCancelled) Await(lock, caller, {Clock::now() + Wait::kDefaultGrace, nullptr});
  HandOver();
  if (caller.reply) {
    const Status& status = caller.reply->status();
    if (status.code() == Code::kDeadlineExceeded && ended != Code::kOk) {
      return Status(ended, status.message());
    }
    // A caller that was interrupted, even since the last check, would drop what it has taken.
    if (status.ok() && Reader(request).Take<Header>().kind == static_cast<uint32_t>(Kind::kTake)) {
      lock.unlock();
      const bool waited = Clock::now() - start > kNoticeableWait;
      if (ended == Code::kCancelled || (waited && wait.interrupted && wait.interrupted())) {
        lock.lock();
        WriteSignal(Kind::kGiveUp, number);
        return Status(Code::kCancelled, "the take was interrupted, and has been undone");
      }
    }
    return std::move(caller.reply);
  }
  pending_[number].caller = nullptr;
  WriteSignal(Kind::kGiveUp, number);
  // Writing to the ring of a store that died awake gives no error.
  if (lost_ && ring_ != nullptr && ring_->read_by_store() <= position) return std::nullopt;
  if (lost_) return Status(Code::kUnavailable, "lost the connection to the store at " + path_);
  return Status(ended, "the store at " + path_ + " does not answer");
}

// Returns kOk if there is a reply or there never will be, and otherwise what ended the wait.
Code Channel::Await(Lock& lock, Caller& caller, const Wait& wait) {
  auto next_check = Clock::now() + Wait::kInterruptPeriod;
  while (!caller.reply && !lost_) {
    const auto now = Clock::now();
    if (now >= wait.deadline) return Code::kDeadlineExceeded;
    if (now < next_check) {
      Advance(lock, caller, std::min(wait.deadline, next_check));
    } else if (wait.interrupted) {
      HandOver();
      lock.unlock();
      const bool interrupted = wait.interrupted();
      lock.lock();
      if (interrupted) return Code::kCancelled;
      next_check = Clock::now() + Wait::kInterruptPeriod;
    } else {
      next_check = now + std::chrono::hours(1);
    }
  }
  return Code::kOk;
}

void Channel::Advance(Lock& lock, Caller& caller, Clock::time_point until) {
  const bool writing = !unsent_.empty();
  if (!has_reader_) {
    has_reader_ = true;
    lock.unlock();
    const bool open = ring_ != nullptr ? ReadRing(until, writing) : ReadSocket(until, writing);
    lock.lock();
    if (open && ring_ != nullptr && ring_->StoreIsBlocked()) Transmit({});
    Dispatch();
    has_reader_ = false;
    if (!open) Lose();
  } else if (writing) {
    // The reader may have gone to sleep before there was anything to write, and may leave.
    lock.unlock();
    AwaitRoom(std::min(until, Clock::now() + Wait::kInterruptPeriod));
    lock.lock();
  } else {
    caller.sleeping = true;
    caller.wake.wait_until(lock, until);
    caller.sleeping = false;
  }
  Write({});
}

bool Channel::ReadSocket(Clock::time_point until, bool writing) {
  char buffer[16 << 10];
  ssize_t size;
  const auto received = [&] {
    size = recv(fd(), buffer, sizeof(buffer), 0);
    return size >= 0 || (errno != EAGAIN && errno != EINTR);
  };
  const bool answered = spinning_.Await(received, [&] {
    Poll(fd(), writing ? POLLIN | POLLOUT : POLLIN, until);
    return received();
  });
  if (size > 0) received_.append(buffer, size);
  return size > 0 || !answered;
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

void Channel::AwaitRoom(Clock::time_point until) const {
  if (ring_ == nullptr) {
    Poll(fd(), POLLOUT, until);
  } else if (!ring_->Writable()) {
    std::this_thread::sleep_for(kRoomPause);
  }
}

void Channel::Dispatch() {
  std::string_view rest = received_;
  while (rest.size() >= sizeof(Header)) {
    const auto header = Reader(rest).Take<Header>();
    if (header.size > rest.size() - sizeof(Header)) break;
    const std::string_view body = rest.substr(sizeof(Header), header.size);
    rest.remove_prefix(sizeof(Header) + header.size);

    const auto entry = pending_.find(header.request);
    if (entry == pending_.end()) continue;
    const auto [caller, undo] = entry->second;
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

// Wakes a caller to take the reader's role, if that is vacant.
void Channel::HandOver() {
  if (has_reader_) return;
  for (const auto& [number, pending] : pending_) {
    if (pending.caller != nullptr && pending.caller->sleeping) {
      return pending.caller->wake.notify_one();
    }
  }
}

// Sends what the socket takes now, and keeps the rest.
void Channel::Write(std::string_view frames) {
  const bool behind = !unsent_.empty();
  if (behind) frames = unsent_.append(frames);
  if (frames.empty() || lost_) return;
  const ssize_t sent = Transmit(frames);
  if (sent < 0) return Lose();
  stalled_ = stalled_ && sent == 0;
  if (behind) {
    unsent_.erase(0, sent);
  } else if (static_cast<size_t>(sent) < frames.size()) {
    unsent_ = frames.substr(sent);
  }
}

ssize_t Channel::Transmit(std::string_view bytes) {
  const auto to_socket = [this](std::string_view part) -> ssize_t {
    const ssize_t sent = send(fd(), part.data(), part.size(), MSG_NOSIGNAL);
    return sent >= 0 || errno == EPIPE || errno == ECONNRESET ? sent : 0;
  };
  if (ring_ == nullptr) return to_socket(bytes);
  const ssize_t sent = ring_->Write(bytes);
  return ring_->ClaimDoorbell() && to_socket({"", 1}) < 0 ? -1 : sent;
}

void Channel::WriteSignal(Kind kind, uint32_t number) {
  std::string frame = Frame(kind);
  Finish(frame, number);
  Write(frame);
}

void Channel::Lose() {
  lost_ = true;
  unsent_.clear();
  for (const auto& [number, pending] : pending_) {
    if (pending.caller != nullptr) pending.caller->wake.notify_one();
  }
}

void Channel::Send(std::string_view frames) {
  if (lost_) return;
  Lock lock(mutex_);
  Write(frames);
  if (unsent_.empty()) return;
  const auto until = Clock::now() + Wait::kDefaultGrace;
  while (!unsent_.empty() && !stalled_) {
    lock.unlock();
    AwaitRoom(until);
    lock.lock();
    Write({});
    stalled_ = !unsent_.empty() && Clock::now() >= until;
  }
}

void Channel::CancelAll() {
  if (lost_) return;
  const Lock lock(mutex_);
  cancel_all_ = true;
  for (const auto& [number, pending] : pending_) WriteSignal(Kind::kCancel, number);
}

}  // namespace tfplasma::internal
