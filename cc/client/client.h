// The C++ client of a tfplasma store.

#ifndef TFPLASMA_CC_CLIENT_CLIENT_H_
#define TFPLASMA_CC_CLIENT_CLIENT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/client/buffer.h"
#include "cc/client/object_id.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"

namespace tfplasma {

// Describes one object in the result of Client::List.
struct ObjectInfo {
  ObjectId id;
  int64_t data_size = 0;
  int64_t metadata_size = 0;
  int64_t created_at_ns = 0;  // Times are nanoseconds since 1970.
  int64_t sealed_at_ns = 0;   // It is 0 until the object is sealed.
  bool sealed = false;
  bool pinned = false;
  bool pending_delete = false;   // The object was deleted, and goes with its last hold.
  std::vector<int32_t> holders;  // The process id of each connection that holds the object.
};

// A client of one store. It is thread-safe, and a call that waits delays no other call. A forked
// child may go on using it. If the store is restarted, the next call connects to the new one.
//
// Each call takes a Wait, which says when to give up. Besides the errors that it lists, a call may
// fail with kUnavailable if the store cannot be reached or the client is disconnected, with
// kDeadlineExceeded if the Wait's deadline passes, and with kCancelled if the Wait is interrupted.
class Client {
 public:
  // Makes a client of the store that listens at the path `socket`. It connects on its first call.
  // A relative path starts at the current directory, wherever the process goes later.
  explicit Client(std::string socket);
  Client(const Client&) = delete;
  ~Client() { Disconnect(); }

  // Returns the path of the store's socket.
  const std::string& socket() const { return socket_; }

  // Connects now, if it has not yet, so that a missing store is reported early.
  Status Connect(const Wait& wait = {});
  // Ends the calls that are waiting and aborts the drafts. Later calls fail. Buffers stay valid.
  void Disconnect();

  // Returns how many bytes the store can hold.
  Result<int64_t> Capacity(const Wait& wait = {});

  // Returns a draft with `size` bytes of data and a copy of `metadata`, for the caller to fill and
  // seal. To make room, the store spills the least recently used objects, or evicts them if it
  // is a cache. Fails with kAlreadyExists if `id` is taken, kResourceExhausted if the object
  // does not fit, and kInvalidArgument if `size` is negative.
  Result<Draft> Create(const ObjectId& id, int64_t size, std::string_view metadata = {},
                       const Wait& wait = {});
  // Brings back this client's draft of `id`, which was destroyed after Draft::MakeReclaimable.
  // Fails with kNotFound if there is no such draft or it has been evicted, and with kAlreadyExists
  // if another object has taken the id.
  Result<Draft> Reclaim(const ObjectId& id, const Wait& wait = {});
  // Creates an object, calls `fill` to write its `size` bytes, and seals it. With `pin`, the store
  // never evicts it. Fails as Create does.
  Status Put(const ObjectId& id, int64_t size, const std::function<void(char*)>& fill,
             std::string_view metadata = {}, bool pin = false, const Wait& wait = {});
  // Like the Put above, but copies the object's bytes from `data`.
  Status Put(const ObjectId& id, std::string_view data, std::string_view metadata = {},
             bool pin = false, const Wait& wait = {});

  // Waits until the object is sealed, and returns a view of it. If `wait` ends first, the error
  // says whether the object is absent or unsealed. Fails with kNotFound if it was evicted.
  Result<Buffer> Get(const ObjectId& id, const Wait& wait = {});
  // Waits until all the objects are sealed, and returns one result for each id, in order. If `wait`
  // ends first, each missing object's result is the error that Get would give.
  Result<std::vector<Result<Buffer>>> GetEach(const std::vector<ObjectId>& ids,
                                              const Wait& wait = {});

  // Returns whether a sealed object has this id.
  Result<bool> Contains(const ObjectId& id, const Wait& wait = {});
  // Removes the objects, and ignores unknown ids. An object that is held goes when its last hold
  // ends. Until then it can be read, and its id stays taken.
  Status Delete(const std::vector<ObjectId>& ids, const Wait& wait = {});
  // Keeps a sealed object from eviction, or allows its eviction again. A pin outlives this client.
  // Fails with kNotFound if no sealed object has this id.
  Status SetPinned(const ObjectId& id, bool pinned, const Wait& wait = {});
  // Describes every object, sealed or not. The result reflects every release, by any client, that
  // returned before this call.
  Result<std::vector<ObjectInfo>> List(const Wait& wait = {});

  // Evicts objects until `bytes` are freed or no more can be, and returns how many were freed.
  Result<int64_t> Evict(int64_t bytes, const Wait& wait = {});
  // Reserves `bytes` of the capacity for this client's objects, as Plasma's quotas did. Fails if
  // the client already has a quota, or the store cannot spare that much.
  Status SetQuota(int64_t bytes, const Wait& wait = {});
  // Returns Plasma's eight-byte digest of an object. Fails with kNotFound unless it is sealed.
  Result<std::string> Hash(const ObjectId& id, const Wait& wait = {});
  // Returns a summary of the store for people to read.
  Result<std::string> DebugString(const Wait& wait = {});

  // These two are for tfplasma's own bindings. They send a frame of the native protocol. The second
  // is for one that has no reply, and drops it if the client is not connected.
  Result<std::string> CallForBody(std::string request, const Wait& wait);
  void Send(std::string_view request);

 private:
  friend class internal::Queue;
  using ConnectionPtr = std::shared_ptr<internal::Connection>;

  struct Reply {
    ConnectionPtr connection;
    std::string body;
    uint32_t number;  // The number that the request was given.
    bool redirected;  // The request has had no effect, and the body is a wire::Grant.
  };

  Result<ConnectionPtr> FindOrDial(const ConnectionPtr& lost, const Wait& wait);
  Result<Reply> Call(std::string request, const Wait& wait,
                     std::string (*undo)(std::string_view) = nullptr);
  Result<Draft> CallForDraft(std::string request, const ObjectId& id, const Wait& wait);
  Status CheckOpen() const;

  const std::string socket_;
  // Guarded by internal::ProcessMutex().
  ConnectionPtr connection_;
  bool disconnected_ = false;
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_CLIENT_H_
