#ifndef TFPLASMA_CC_CLIENT_CONNECTION_H_
#define TFPLASMA_CC_CLIENT_CONNECTION_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cc/client/buffer.h"
#include "cc/client/channel.h"
#include "cc/client/memory.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"
#include "cc/client/wire.h"

namespace tfplasma::internal {

// Guards all state that a forked child goes on using. It is held across a fork, and otherwise
// only briefly. A Connection must not be destroyed under it.
std::mutex& ProcessMutex();

// A session with a store, and the objects that this process sees through it. Its client and its
// buffers share it, because closing it tells the store that none of that memory is visible here.
//
// Before a fork, a second session adopts the holds. The child takes that one and closes the
// parent's, so each process's views last exactly as long as it has them.
class Connection {
 public:
  static Result<std::shared_ptr<Connection>> Dial(const std::string& path, const Wait& wait);
  ~Connection();

  Channel& channel() { return *channel_; }
  const Memory& memory() const { return *memory_; }
  uint64_t capacity() const { return capacity_; }

  static const std::shared_ptr<Connection>& Of(const Buffer& buffer) { return buffer.connection_; }

  // Has the store keep a piece's pages in place, for as long as a copy of the result lasts.
  static Result<std::shared_ptr<void>> Lock(const std::shared_ptr<Connection>& connection,
                                            int64_t piece, const Wait& wait);

  // Records a hold that the store has granted, and a view that uses it.
  void AddView(uint64_t handle, bool draft);
  void MarkReclaimable(uint64_t handle);
  // With an object's last view, releases its holds.
  void DropView(uint64_t handle);
  // Has the store undo a take, which ends the holds that it granted. Their views must not be read.
  void GiveUp(uint32_t request, const std::vector<std::shared_ptr<const Buffer>>& chunks);
  // Ends the calls that wait and aborts the drafts. Views stay valid.
  void Shutdown();

 private:
  struct Hold {
    uint64_t views = 0;
    uint64_t granted = 0;
    bool draft = false;  // The store ignores the abort of one that has since been sealed.
    bool reclaimable = false;
  };

  explicit Connection(const std::string& path);

  static void InstallForkHandlers();
  void BeforeFork();
  void AfterForkInParent();
  void AfterForkInChild();

  const std::string path_;
  std::unique_ptr<Channel> channel_;
  std::shared_ptr<Memory> memory_;
  uint64_t capacity_ = 0;

  // Guarded by ProcessMutex().
  uint64_t session_ = 0;
  std::unordered_map<uint64_t, Hold> holds_;
  std::unique_ptr<Channel> child_channel_;
  uint64_t child_session_ = 0;
  pid_t forking_pid_ = 0;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_CONNECTION_H_
