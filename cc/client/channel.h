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
#include <vector>

#include "cc/client/descriptor.h"
#include "cc/client/protocol.h"
#include "cc/client/ring.h"
#include "cc/client/spin.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"

namespace tfplasma::internal {

// A take that lasted longer than this checks once more whether it has been interrupted.
inline constexpr std::chrono::milliseconds kNoticeableWait{1};

// Carries the calls of many threads to the store, through one ring.
//
// It has no thread of its own. One of the waiting callers, the receiver, reads the replies for all
// of them. A lone caller therefore never waits for another thread, and a fork has no thread to
// lose. No system call blocks while mutex_ is held.
class Channel {
 public:
  // A reply may succeed after its caller has given up. An Undo takes the body of such a reply and
  // returns the frames that release what the store granted.
  using Undo = std::string (*)(std::string_view body);

  // UseRing must come before the first Call or Send.
  Channel(Descriptor socket, std::string path)
      : socket_(std::move(socket)), path_(std::move(path)) {}

  int fd() const { return socket_.get(); }
  void UseRing(std::unique_ptr<Ring> ring) { ring_ = std::move(ring); }

  // Writes a number into `request`, sends it, and returns the body of the reply or the error.
  // Returns nullopt if the store had gone before it read the request, so that it is safe to try
  // again. `undo` may be null.
  std::optional<Result<std::string>> Call(std::string& request, const Wait& wait, Undo undo);

  // Sends frames that need no reply. When it returns, they are where the store can read them,
  // unless the store has stopped reading.
  void Send(std::string_view frames);

  // Returns the error of a call that was waiting when the store went.
  Status LostError() const {
    return Status(Code::kUnavailable, "lost the connection to the store at " + path_);
  }

  // Asks the store to end every call, now or later, that would wait.
  void CancelAll();

  // These two serve the child of a fork, where mutex_ may stay locked for ever, so they take no
  // lock.
  void MarkLost() { lost_ = true; }
  Descriptor TakeSocket() { return std::move(socket_); }

 private:
  using Clock = Wait::Clock;
  using MutexLock = std::unique_lock<std::mutex>;

  // The state of one thread inside Call. It lives on that thread's stack.
  struct Caller {
    std::optional<Result<std::string>> reply;
    std::vector<std::string> notices;  // The store's warnings that have not been passed on yet.
    std::condition_variable wake;
    bool sleeping = false;
    bool warned = false;
  };

  // A request whose reply has not arrived.
  struct Pending {
    Caller* caller;  // It is null once the caller has given up.
    Undo undo;
  };

  // The caller of each of these holds mutex_. Those that take `lock` may release it for a while.
  Code Await(MutexLock& lock, Caller& caller, const Wait& wait);
  void ReadOrSleep(MutexLock& lock, Caller& caller, Clock::time_point until);
  void PassOnNotices(MutexLock& lock, Caller& caller, const Wait& wait);
  void DeliverReplies();
  void WakeNextReceiver();
  void Write(std::string_view frames);
  // Returns how many bytes were sent, or -1 if the store has gone.
  ssize_t Transmit(std::string_view bytes);
  void WriteAboutRequest(std::string frame, uint32_t number);
  void DropConnection();

  // Only the receiver calls this, without mutex_. With `writing`, room to write also ends its wait.
  // Returns false at the end of the stream.
  bool ReadRing(Clock::time_point until, bool writing);

  // Waits for room to write, but may return before there is any. It does not need mutex_.
  void AwaitRoom() const;

  Descriptor socket_;
  std::unique_ptr<Ring> ring_;
  const std::string path_;
  std::atomic<bool> lost_{false};

  std::mutex mutex_;
  std::map<uint32_t, Pending> pending_;
  uint32_t last_number_ = 0;
  std::string unsent_;
  size_t sent_of_unsent_ = 0;  // To erase each part as it is sent would take quadratic time.
  // A Send timed out, and no byte has been sent since. Later Sends then do not wait.
  bool stalled_ = false;
  // After CancelAll, calls give up at this time if the store has not answered them.
  std::optional<Clock::time_point> cancel_all_;
  bool has_receiver_ = false;

  // Only the receiver uses these.
  std::string received_;
  SpinPolicy spinning_;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_CHANNEL_H_
