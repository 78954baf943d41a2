#ifndef TFPLASMA_CC_CLIENT_CONNECTION_H_
#define TFPLASMA_CC_CLIENT_CONNECTION_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cc/client/buffer.h"
#include "cc/client/channel.h"
#include "cc/client/memory.h"
#include "cc/client/protocol.h"
#include "cc/client/seat.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"

namespace tfplasma::internal {

// Returns the mutex that guards all the state that a forked child goes on using. It is held across
// a fork, and otherwise only briefly. Never destroy a Connection while holding it.
std::mutex& ProcessMutex();

// A session with a store, and the objects that this process holds through it. The client and its
// buffers share ownership of it, because closing it lets the store reuse all of that memory.
//
// Before a fork, it opens a second session that holds the same objects. The child keeps the second
// session and the parent keeps the first, so neither process can end the other's holds.
class Connection {
 public:
  // Connects to the store at `path` and maps its memory.
  static Result<std::shared_ptr<Connection>> Dial(const std::string& path, const Wait& wait);
  ~Connection();

  Channel& channel() { return *channel_; }
  const std::string& path() const { return path_; }
  const Memory& memory() const { return *memory_; }
  uint64_t capacity() const { return capacity_; }

  // Returns the connection through which `buffer` holds its object.
  static const std::shared_ptr<Connection>& Of(const Buffer& buffer) { return buffer.connection_; }
  // Returns where the data of `buffer` starts in the store's file.
  static size_t OffsetOf(const Buffer& buffer) { return buffer.ref_.offset; }
  // Returns whether no one else can see the object of `buffer`, so that writes to it are harmless.
  static bool IsExclusive(const Buffer& buffer) { return buffer.exclusive_; }

  // Asks the store to allocate the pages of one piece of its file and to keep them in place, so
  // that a GPU driver can page-lock them. That lasts until the last copy of the result is
  // destroyed. `piece` is the offset in the file divided by wire::kPieceSize.
  static Result<std::shared_ptr<void>> PrepareForPageLock(
      const std::shared_ptr<Connection>& connection, int64_t piece, const Wait& wait);

  // Records a hold that the store has granted, and a view that uses it.
  void AddView(uint64_t handle, bool draft);
  // Records a view of a slot in a lane, for which the store has counted no hold yet.
  void AddViewOfSlot(uint64_t handle);
  // Makes the release of this draft a reclaimable one. See Draft::MakeReclaimable.
  void MarkReclaimable(uint64_t handle);
  // Forgets one view of an object. If it was the last, this releases all the holds on the object.
  // `slot` is null unless the view came from a lane.
  void DropView(uint64_t handle, SlotHold* slot);
  // Asks the store to undo the take whose number is `request`. That ends the holds on `chunks`, so
  // they must not be read afterwards.
  void GiveUp(uint32_t request, const std::vector<std::shared_ptr<const Buffer>>& chunks);
  // Drops the views that were kept for forked children with no session, if those have ended.
  void ReleaseForEndedChildren();
  // Ends the calls that wait and aborts the drafts. Views stay valid.
  void Shutdown();

  // Returns the seat that serves such calls, or null if no open lane does. The caller must hold
  // ProcessMutex().
  std::shared_ptr<Seat> FindSeat(const SeatKey& key) const;
  // Takes the seat that a reply of kind wire::kUseLane grants.
  void AddSeat(const SeatKey& key, std::string_view grant);
  // Gives back the grants of the closed lanes that nothing in this process refers to any more.
  void LeaveClosedLanes();

 private:
  struct Hold {
    uint64_t views = 0;    // How many Buffers point to the object.
    uint64_t granted = 0;  // How many holds the store has counted, all of which we must release.
    // Shutdown aborts a draft. If it has been sealed meanwhile, the store ignores that.
    bool draft = false;
    bool reclaimable = false;
    bool shared_with_child = false;  // A forked child depends on it, so no lane may reuse it.
  };

  // A forked child that got no session of its own, so that its views depend on our holds.
  struct Dependent {
    Descriptor sign_of_life;  // The child and its own children keep this pipe's other end open.
    std::vector<uint64_t> handles;
  };

  explicit Connection(const std::string& path);

  static void InstallForkHandlers();
  void BeforeFork();
  bool OpenSessionForChild();
  void AfterForkInParent();
  void AfterForkInChild();

  const std::string path_;
  std::unique_ptr<Channel> channel_;
  std::shared_ptr<Memory> memory_;
  uint64_t capacity_ = 0;

  // Guarded by ProcessMutex().
  uint64_t session_ = 0;
  std::unordered_map<uint64_t, Hold> holds_;
  std::vector<std::shared_ptr<Seat>> seats_;
  std::unique_ptr<Channel> child_channel_;
  uint64_t child_session_ = 0;
  pid_t forking_pid_ = 0;
  Descriptor parents_end_, childs_end_;  // The pipe for a Dependent that is being forked.
  std::vector<Dependent> dependents_;
  std::atomic<bool> has_dependents_{false};  // It may be read without the mutex.
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_CONNECTION_H_
