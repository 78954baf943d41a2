// The store's queues: staging areas, barriers, and the other kinds that wire::Kind lists.

#ifndef TFPLASMA_CC_CLIENT_QUEUE_H_
#define TFPLASMA_CC_CLIENT_QUEUE_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/client/client.h"
#include "cc/client/layout.h"
#include "cc/client/protocol.h"
#include "cc/client/seat.h"
#include "cc/client/tensors.h"

namespace tfplasma::internal {

using Action = wire::Action;
using Component = wire::Component;

struct QueueSpec : wire::Spec {
  // Returns the bytes that every request about the queue starts with.
  std::string Encode() const;
};

// One component of what was taken.
struct Value {
  // Writes the pieces end to end.
  void CopyTo(char* to) const;
  // Sets `lender`, if the value is one run of that chunk's bytes.
  void BorrowFrom(const std::shared_ptr<const Buffer>& chunk);

  std::string name;
  DType dtype;
  Shape shape;
  // Each piece is some consecutive rows, or one string. They last as long as their Taken.
  std::vector<std::string_view> pieces;
  // If set, the reader may keep the one piece, which is aligned, for as long as it keeps this.
  std::shared_ptr<const Buffer> lender;
};

struct Taken {
  // Puts it back at the head of its queue, for a reader that cannot use it after all.
  void GiveBack() const;

  // A stream's take has an epoch. Other kinds say here which batch, version or key this is.
  int64_t label;
  std::vector<Value> values;
  std::vector<int64_t> indices;
  std::vector<std::string> keys;
  std::vector<std::shared_ptr<const Buffer>> chunks;
  uint32_t request = 0;
  bool lent = true;          // Otherwise the store counts on a quick release of the chunks.
  uint64_t incarnation = 0;  // It is 0 after a take from a lane.
};

struct ElementDraft {
  Draft draft;
  std::vector<int64_t> offsets;  // They say where each tensor starts in the draft.
};

// A call that fails has changed nothing, unless it is a write to a store that has stalled. Writes
// and takes go through a lane whenever the store has granted one.
class Queue {
 public:
  // `spec` comes from QueueSpec::Encode, and both arguments must outlive the Queue.
  Queue(Client& client, std::string_view spec) : client_(client), spec_(spec) {}

  wire::Kind kind() const { return wire::Decode<wire::Kind>(spec_); }

  // Returns the queue's declaration. With `complete` it waits until that includes the components.
  Result<QueueSpec> Open(bool complete, const Wait& wait);
  // Applies an action for a producer or for 0.
  Result<wire::ControlReply> Control(Action action, uint64_t producer, std::string_view failure,
                                     const Wait& wait);
  // Drops some keys of a barrier, and returns how many there were.
  Result<int64_t> Remove(const std::vector<std::string_view>& keys, const Wait& wait);
  // Has a barrier drop each key that stays incomplete for this long, unless it has an expiry.
  Status SetExpiry(std::chrono::nanoseconds expiry, const Wait& wait);

  // Waits for room, and adds a copy of the tensors.
  Status Write(wire::Address to, const std::vector<TensorView>& tensors, const Wait& wait);
  // Waits for room for tensors of these dtypes and shapes, to fill and then commit.
  Result<ElementDraft> Reserve(wire::Address to, const std::vector<TensorView>& tensors,
                               const Wait& wait);
  // Waits for room for a planned element, to fill and then commit.
  Result<Draft> Offer(wire::Address to, const Plan& plan, const Wait& wait);
  // Adds a filled draft to its queue.
  static Status Commit(Draft& draft, const Wait& wait, wire::CommitReply* reply = nullptr);

  // Waits for items, and removes them. A sequence's are the caller's alone, and can be written to.
  Result<Taken> Take(wire::Selector what, const Wait& wait);
  // Tells the store that an iterator of such takes was dropped before its epoch's end.
  void Leave(wire::Selector what);

  // Makes a copy of the tensors a latest value's next version, and returns its number.
  Result<int64_t> Publish(const std::vector<TensorView>& tensors, const Wait& wait);
  // Waits for a version of a latest value that is newer than `after`. Its number is the label.
  Result<Taken> Latest(int64_t after, const Wait& wait);
  // Sends a call to a service, and waits for its answer. If it fails, the caller must Leave.
  Result<Taken> Call(uint64_t ticket, const std::vector<TensorView>& tensors, const Wait& wait);

 private:
  struct Seated {
    std::shared_ptr<Connection> connection;
    std::shared_ptr<Seat> seat;  // It is null unless an open lane serves the call.
  };

  std::string OfferRequest(wire::Address to, const Plan& plan) const;
  Result<Taken> ReadTaken(const Client::Reply& reply) const;

  // These are in queue_lanes.cc. Those that return an optional leave it empty for a call that the
  // store must serve.
  SeatKey WriterKey(wire::Address to) const;
  Seated FindSeat(const SeatKey& key) const;
  // Makes a call, and takes the seat if the store redirects it to a lane.
  Result<Client::Reply> CallStore(std::string request, const SeatKey& key, const Wait& wait);
  Result<std::optional<Draft>> OfferInLane(wire::Address to, const Plan& plan, const Wait& wait);
  std::optional<Status> WriteInLane(wire::Address to, const Plan& plan,
                                    const std::vector<Slot>& slots,
                                    const std::vector<TensorView>& tensors, const Wait& wait);
  Result<std::optional<Taken>> TakeInLane(wire::Selector what, const Wait& wait);

  Client& client_;
  const std::string_view spec_;
};

// Checks a take's reply against `stored`, the tensors of each of its chunks, and completes `taken`.
// If the chunks are lent, `taken.chunks` must already have them.
Status AssembleTaken(wire::Taken reply, std::vector<std::vector<TensorView>> chunks, Taken& taken);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_QUEUE_H_
