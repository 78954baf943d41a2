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

struct ObjectInfo {
  ObjectId id;
  int64_t data_size = 0;
  int64_t metadata_size = 0;
  int64_t created_at_ns = 0;  // Since 1970.
  int64_t sealed_at_ns = 0;
  bool sealed = false;
  bool pinned = false;
  bool pending_delete = false;
  std::vector<int32_t> holders;  // The process of each connection that holds it.
};

// It is thread-safe, and a call that waits holds up no other. A forked child just goes on using
// it. If the store is restarted, the next call connects to the new one.
class Client {
 public:
  // Connects on its first call.
  explicit Client(std::string socket) : socket_(std::move(socket)) {}
  Client(const Client&) = delete;
  ~Client() { Disconnect(); }

  // Connects now, if it has not yet.
  Status Connect(const Wait& wait = {});
  // Ends the waits and aborts the drafts; later calls fail. Buffers stay valid.
  void Disconnect();

  Result<int64_t> Capacity(const Wait& wait = {});

  // Evicts the least recently used objects if it must, and none if that would not be enough.
  Result<Draft> Create(const ObjectId& id, int64_t size, std::string_view metadata = {},
                       const Wait& wait = {});
  // Returns a reclaimable draft that was destroyed, unless it has been evicted or its id taken.
  Result<Draft> Reclaim(const ObjectId& id, const Wait& wait = {});
  // Creates an object, has `fill` write its `size` bytes, and seals it.
  Status Put(const ObjectId& id, int64_t size, const std::function<void(char*)>& fill,
             std::string_view metadata = {}, bool pin = false, const Wait& wait = {});
  Status Put(const ObjectId& id, std::string_view data, std::string_view metadata = {},
             bool pin = false, const Wait& wait = {});

  // Waits until the object is sealed. If the wait is ended, the error says why it is missing.
  Result<Buffer> Get(const ObjectId& id, const Wait& wait = {});
  // Waits until all are sealed. If the wait is ended, each missing one has the error of Get.
  Result<std::vector<Result<Buffer>>> GetEach(const std::vector<ObjectId>& ids,
                                              const Wait& wait = {});

  // Whether a sealed object has this id.
  Result<bool> Contains(const ObjectId& id, const Wait& wait = {});
  // Unknown ids are ignored. An object that is held goes with its last holder; until then it can
  // be read, and its id is taken.
  Status Delete(const std::vector<ObjectId>& ids, const Wait& wait = {});
  // A pin keeps a sealed object from eviction, and outlives this client.
  Status SetPinned(const ObjectId& id, bool pinned, const Wait& wait = {});
  // Reflects every release, by any client, that returned before the call.
  Result<std::vector<ObjectInfo>> List(const Wait& wait = {});

  // Plasma's calls; docs/migrating.md describes them.
  Result<int64_t> Evict(int64_t bytes, const Wait& wait = {});
  Status SetQuota(int64_t bytes, const Wait& wait = {});
  Result<std::string> Hash(const ObjectId& id, const Wait& wait = {});
  Result<std::string> DebugString(const Wait& wait = {});

 private:
  friend class internal::Queue;
  using ConnectionPtr = std::shared_ptr<internal::Connection>;

  struct Reply {
    ConnectionPtr connection;
    std::string body;
    uint32_t number;  // Of the request.
  };

  Result<ConnectionPtr> Acquire(const ConnectionPtr& lost, const Wait& wait);
  Result<Reply> Call(std::string request, const Wait& wait,
                     std::string (*undo)(std::string_view) = nullptr);
  Result<Draft> CallForDraft(std::string request, const ObjectId& id, const Wait& wait);
  Result<std::string> CallForBody(std::string request, const Wait& wait);
  Status CheckOpen() const;

  const std::string socket_;
  // Guarded by internal::ProcessMutex().
  ConnectionPtr connection_;
  bool disconnected_ = false;
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_CLIENT_H_
