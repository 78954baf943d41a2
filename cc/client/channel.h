#ifndef TFPLASMA_CC_CLIENT_CHANNEL_H_
#define TFPLASMA_CC_CLIENT_CHANNEL_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "cc/client/descriptor.h"
#include "cc/client/ring.h"
#include "cc/client/spin.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"
#include "cc/client/wire.h"

namespace tfplasma::internal {

// Carries the calls of many threads over one socket, or its ring.
//
// It has no thread of its own: one of the callers reads for all, so a lone caller pays for no
// hand-over, and a fork loses nothing. No system call blocks while mutex_ is held.
class Channel {
 public:
  // Turns the body of a success that came too late into the frames that give it back.
  using Undo = std::string (*)(std::string_view body);

  // The socket must be past its handshake before the first Call or Send.
  Channel(Descriptor socket, std::string path)
      : socket_(std::move(socket)), path_(std::move(path)) {}

  int fd() const { return socket_.get(); }
  void UseRing(std::unique_ptr<Ring> ring) { ring_ = std::move(ring); }

  // Returns the body of the reply, or nothing at all if the request was never sent because the
  // store had already gone.
  std::optional<Result<std::string>> Call(std::string& request, const Wait& wait, Undo undo);

  // Sends frames that need no reply. The store can see them on return, unless it has stalled.
  void Send(std::string_view frames);

  // Asks the store to end every call, now or later, that would wait.
  void CancelAll();

  // For the child of a fork, where mutex_ may be locked for ever. These take no lock.
  void MarkLost() { lost_ = true; }
  Descriptor TakeSocket() { return std::move(socket_); }

 private:
  using Clock = Wait::Clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Caller {
    std::optional<Result<std::string>> reply;
    std::condition_variable wake;
    bool sleeping = false;
  };

  struct Pending {
    Caller* caller;  // Null once it has given up.
    Undo undo;
  };

  // All of these need mutex_; those that are given the lock may release it for a while.
  Code Await(Lock& lock, Caller& caller, const Wait& wait);
  void Advance(Lock& lock, Caller& caller, Clock::time_point until);
  void Dispatch();
  void HandOver();
  void Write(std::string_view frames);
  // Returns how much was sent, or -1 if the store has gone.
  ssize_t Transmit(std::string_view bytes);
  void WriteSignal(Kind kind, uint32_t number);
  void Lose();

  // Needs the reader's role, and no lock. They return false at the end of the stream.
  bool ReadSocket(Clock::time_point until, bool writing);
  bool ReadRing(Clock::time_point until, bool writing);

  // Needs no lock. It may return before there is room.
  void AwaitRoom(Clock::time_point until) const;

  Descriptor socket_;
  std::unique_ptr<Ring> ring_;
  const std::string path_;
  std::atomic<bool> lost_{false};

  std::mutex mutex_;
  std::map<uint32_t, Pending> pending_;
  uint32_t last_number_ = 0;
  std::string unsent_;
  bool stalled_ = false;  // A Send has waited in vain, and nothing has left since.
  bool cancel_all_ = false;
  bool has_reader_ = false;

  // These belong to the reader.
  std::string received_;
  SpinPolicy spinning_;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_CHANNEL_H_
