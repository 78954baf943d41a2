#ifndef TFPLASMA_CC_CLIENT_BUFFER_H_
#define TFPLASMA_CC_CLIENT_BUFFER_H_

#include <memory>
#include <string_view>

#include "cc/client/object_id.h"
#include "cc/client/status.h"
#include "cc/client/wait.h"
#include "cc/client/wire.h"

namespace tfplasma {
namespace internal {
class Connection;
class Queue;
}  // namespace internal

// A view of an object in the store's memory, and a hold on it. The bytes stay valid until it is
// destroyed, whatever becomes of the object, the client or the store, and on both sides of a fork.
class Buffer {
 public:
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer other) noexcept;
  ~Buffer();

  const ObjectId& id() const { return id_; }
  // It is 64-byte aligned. Writing through it faults.
  std::string_view data() const;
  std::string_view metadata() const;

 private:
  friend class Client;
  friend class Draft;
  friend class internal::Connection;
  friend class internal::Queue;

  Buffer(std::shared_ptr<internal::Connection> connection, const ObjectId& id,
         const internal::Ref& ref, bool draft);

  std::shared_ptr<internal::Connection> connection_;
  ObjectId id_;
  internal::Ref ref_;
};

// An object that its writer fills in place. Destroying it before Seal aborts it.
class Draft {
 public:
  // Its contents start out arbitrary. It must not be written after Seal.
  char* mutable_data();
  // The same bytes, read-only.
  const Buffer& buffer() const { return buffer_; }

  // Publishes the object. A pinned one is never evicted.
  Status Seal(bool pin = false, const Wait& wait = {});
  // Discards the object and frees its id. The memory stays valid as long as the Draft.
  Status Abort(const Wait& wait = {});
  // Lets Client::Reclaim undo the abort that destroying the Draft causes.
  void MakeReclaimable();

 private:
  friend class Client;
  friend class internal::Queue;

  explicit Draft(Buffer buffer) : buffer_(std::move(buffer)) {}
  Status Call(std::string request, const Wait& wait);

  Buffer buffer_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_BUFFER_H_
