// Staging areas and barriers, which docs/staging.md describes.

#ifndef TFPLASMA_CC_CLIENT_QUEUE_H_
#define TFPLASMA_CC_CLIENT_QUEUE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/client/client.h"
#include "cc/client/layout.h"
#include "cc/client/tensors.h"

namespace tfplasma::internal {

struct Component {
  std::string name;
  DType dtype;
  std::optional<Shape> shape;  // A dimension may be -1.
};

// go/internal/store/queues.Spec explains the fields.
struct QueueSpec {
  std::string Encode() const;

  bool barrier = false;
  std::string name;
  bool is_private = false;
  uint64_t incarnation = 0;
  int64_t capacity = 0;
  int64_t memory_limit = 0;
  int64_t producers = 0;
  std::vector<Component> components;
};

enum class Action : uint8_t {
  kSize,
  kClear,
  kClose,
  kCloseAndCancel,
  kDelete,
  kJoin,
  kEndEpoch,
  kFinish
};

// Who writes, and for a barrier, to which keys.
struct Target {
  int64_t producer = 0;
  int64_t component = 0;
  std::vector<std::string_view> keys;
};

struct TakeRequest {
  static constexpr int64_t kAnyEpoch = -1, kCurrentEpoch = -2;

  int64_t count = 1;  // For a peek, the index.
  bool peek = false;
  bool allow_small = false;
  int64_t epoch = kAnyEpoch;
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
  // Runs of elements, or for strings, each string. They last as long as their Taken.
  std::vector<std::string_view> pieces;
  // If set, the reader may keep the one piece, which is aligned, for as long as it keeps this.
  std::shared_ptr<const Buffer> lender;
};

struct Taken {
  // Puts it back at the head of its queue, for a reader that cannot use it after all.
  void GiveBack() const;

  int64_t epoch;
  std::vector<Value> values;
  std::vector<int64_t> indices;
  std::vector<std::string> keys;
  std::vector<std::shared_ptr<const Buffer>> chunks;
  uint32_t request = 0;
};

struct ElementDraft {
  Draft draft;
  std::vector<int64_t> offsets;  // Of the tensors.
};

// A call that fails has changed nothing, unless it is a write to a store that has stalled.
class Queue {
 public:
  // `spec` comes from QueueSpec::Encode, and both arguments must outlive the Queue.
  Queue(Client& client, std::string_view spec) : client_(client), spec_(spec) {}

  // Returns what the store knows. With `complete` it waits until that includes the components.
  Result<QueueSpec> Open(bool complete, const Wait& wait);
  Result<std::pair<int64_t, int64_t>> Control(Action action, int64_t producer,
                                              std::string_view text, const Wait& wait);

  Status Write(const Target& target, const std::vector<TensorView>& tensors, const Wait& wait);
  // Waits for room for tensors of these dtypes and shapes, to fill and then commit.
  Result<ElementDraft> Reserve(int64_t producer, const std::vector<TensorView>& tensors,
                               const Wait& wait);
  // Waits for room for a planned element, to fill and then commit.
  Result<Draft> Offer(const Target& target, const Plan& plan, const Wait& wait);
  static Status Commit(Draft& draft, const Wait& wait);

  Result<Taken> Take(const TakeRequest& request, const Wait& wait);

 private:
  std::string Request(Kind kind) const;
  std::string OfferRequest(const Target& target, const Plan& plan) const;

  Client& client_;
  const std::string_view spec_;
};

// Reads the part of a take's reply that follows its chunks, whose tensors are `stored`.
Status ParseTaken(Reader& reader, std::vector<std::vector<TensorView>> stored, bool lent,
                  Taken& taken);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_QUEUE_H_
