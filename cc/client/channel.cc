#include "cc/client/channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <cerrno>

#include "cc/client/socket.h"
#include "cc/client/wire.h"

namespace tfplasma::internal {
namespace {

// About what it costs to sleep and be woken twice.
constexpr std::chrono::microseconds kSpinLimit{50};
constexpr std::chrono::milliseconds kNoticeableWait{1};

}  // namespace

std::optional<Result<std::string>> Channel::Call(std::string& request, const Wait& wait,
                                                 Undo undo) {
  if (lost_) return std::nullopt;
  Lock lock(mutex_);
  while (++last_number_ == 0 || pending_.count(last_number_) != 0) continue;
  const uint32_t number = last_number_;
  Finish(request, number);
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
    const bool open = Read(until, writing);
    lock.lock();
    Dispatch();
    has_reader_ = false;
    if (!open) Lose();
  } else if (writing) {
    // The reader may have gone to sleep before there was anything to write, and may leave.
    lock.unlock();
    Poll(fd(), POLLOUT, std::min(until, Clock::now() + Wait::kInterruptPeriod));
    lock.lock();
  } else {
    caller.sleeping = true;
    caller.wake.wait_until(lock, until);
    caller.sleeping = false;
  }
  Write({});
}

bool Channel::Read(Clock::time_point until, bool writing) {
  char buffer[16 << 10];
  const auto start = Clock::now();
  ssize_t size = recv(fd(), buffer, sizeof(buffer), 0);
  const auto nothing_yet = [&] { return size < 0 && (errno == EAGAIN || errno == EINTR); };
  while (nothing_yet() && replies_are_quick_ && Clock::now() - start < kSpinLimit) {
    sched_yield();
    size = recv(fd(), buffer, sizeof(buffer), 0);
  }
  if (nothing_yet()) {
    Poll(fd(), writing ? POLLIN | POLLOUT : POLLIN, until);
    size = recv(fd(), buffer, sizeof(buffer), 0);
  }
  const bool open = size > 0 || nothing_yet();
  replies_are_quick_ = Clock::now() - start < kSpinLimit;
  if (size > 0) received_.append(buffer, size);
  return open;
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
  ssize_t sent = send(fd(), frames.data(), frames.size(), MSG_NOSIGNAL);
  if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) return Lose();
  sent = std::max<ssize_t>(sent, 0);
  stalled_ = stalled_ && sent == 0;
  if (behind) {
    unsent_.erase(0, sent);
  } else {
    unsent_ = frames.substr(sent);
  }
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
    Poll(fd(), POLLOUT, until);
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
