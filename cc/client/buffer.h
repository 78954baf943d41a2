#ifndef TFPLASMA_CC_CLIENT_BUFFER_H_
#define TFPLASMA_CC_CLIENT_BUFFER_H_

#include <memory>
#include <string_view>

#include "cc/client/object_id.h"
#include "cc/client/protocol.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"

namespace tfplasma {
namespace internal {
class Connection;
class DraftGuard;
class Queue;
struct SlotHold;
}  // namespace internal

// A read-only view of an object in the store's memory. It holds the object, so the store does not
// reuse that memory. The bytes stay valid until the Buffer is destroyed, whatever becomes of the
// object, the client or the store, and on both sides of a fork.
class Buffer {
 public:
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer other) noexcept;
  ~Buffer();

  // Returns the object's id.
  const ObjectId& id() const { return id_; }
  // Returns the object's data, which is 64-byte aligned. Writing to it crashes the process.
  std::string_view data() const;
  // Returns the bytes that the writer stored beside the data. They may be empty.
  std::string_view metadata() const;

 private:
  friend class Client;
  friend class Draft;
  friend class internal::Connection;
  friend class internal::DraftGuard;
  friend class internal::Queue;

  Buffer(std::shared_ptr<internal::Connection> connection, const ObjectId& id,
         const internal::wire::Ref& ref, bool draft);
  Buffer(std::shared_ptr<internal::Connection> connection, internal::SlotHold slot);

  std::shared_ptr<internal::Connection> connection_;
  ObjectId id_;
  internal::wire::Ref ref_;
  std::shared_ptr<internal::SlotHold> slot_;  // It is null unless the object came from a lane.
  bool exclusive_ = false;  // No one else can see the object, so `data` is writable after all.
};

// An object that its writer fills in place. Destroying it before Seal aborts it.
class Draft {
 public:
  // Returns the data for the writer to fill. Its contents start out arbitrary, and it must not be
  // written after Seal.
  char* mutable_data();
  // Returns a read-only view of the same bytes.
  const Buffer& buffer() const { return buffer_; }

  // Publishes the object. With `pin`, the store never evicts it. Fails if the draft was already
  // sealed or aborted, and with kUnavailable if the store has gone.
  Status Seal(bool pin = false, const Wait& wait = {});
  // Discards the object and frees its id. The memory stays valid as long as the Draft lives. Fails
  // if the draft was already sealed, and with kUnavailable if the store has gone.
  Status Abort(const Wait& wait = {});
  // Asks the store to keep the contents if this Draft is destroyed before Seal, so that
  // Client::Reclaim can bring it back.
  void MakeReclaimable();

 private:
  friend class Client;
  friend class internal::Queue;

  explicit Draft(Buffer buffer) : buffer_(std::move(buffer)) {}
  Result<std::string> Call(std::string request, const Wait& wait);

  Buffer buffer_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_BUFFER_H_
