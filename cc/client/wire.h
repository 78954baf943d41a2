// Encodes the native protocol, which docs/protocol.md specifies.
// go/internal/transport/wire is its counterpart in Go.

#ifndef TFPLASMA_CC_CLIENT_WIRE_H_
#define TFPLASMA_CC_CLIENT_WIRE_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are copied as they lie");

namespace tfplasma::internal {

inline constexpr std::string_view kMagic = "TFPLASMA";
inline constexpr uint64_t kSocketVersion = 1;
inline constexpr uint64_t kRingVersion = 2;
inline constexpr size_t kInlineLimit = 32 << 10;
inline constexpr uint64_t kFrameAllowance = 64 << 20;
inline constexpr size_t kPieceSize = 16 << 20;  // The unit of kLock.

enum class Kind : uint32_t {
  kCreate = 1,
  kSeal,
  kAbort,
  kPut,
  kGet,
  kRelease,
  kCancel,
  kContains,
  kDelete,
  kPin,
  kList,
  kAdopt,
  kForked,
  kReclaim,
  kEvict,
  kSetQuota,
  kHash,
  kDescribe,
  kOpen,
  kOffer,
  kCommit,
  kTake,
  kControl,
  kGiveUp,
  kLock = 27,
  kUnlock,
};

struct Header {
  uint64_t size;
  uint32_t request;
  uint32_t kind;  // In a reply, a Code.
};
static_assert(sizeof(Header) == 16);

// Where an object lies. Its metadata follows its data.
struct Ref {
  uint64_t handle;
  uint64_t offset;
  uint64_t data_size;
  uint64_t metadata_size;
};
static_assert(sizeof(Ref) == 32);

enum class Presence : uint8_t { kFound, kAbsent, kUnsealed, kEvicted, kNoRoom };

// Appends each field's bytes. The fields' types must have the widths that the format gives.
template <typename... Fields>
void Append(std::string& bytes, const Fields&... fields) {
  static_assert((std::has_unique_object_representations_v<Fields> && ...));
  (bytes.append(reinterpret_cast<const char*>(&fields), sizeof(fields)), ...);
}

inline void AppendText(std::string& bytes, std::string_view text) {
  Append(bytes, static_cast<uint32_t>(text.size()));
  bytes += text;
}

// Completes the header of a frame. Number 0 is for frames whose reply, if any, nobody awaits.
inline void Finish(std::string& frame, uint32_t number) {
  const uint64_t size = frame.size() - sizeof(Header);
  std::memcpy(frame.data(), &size, sizeof(size));
  std::memcpy(frame.data() + sizeof(size), &number, sizeof(number));
}

// Returns a finished frame. After appending to it, finish it again.
template <typename... Fields>
std::string Frame(Kind kind, const Fields&... fields) {
  std::string frame;
  frame.reserve(64);
  Append(frame, Header{(sizeof(fields) + ... + 0), 0, static_cast<uint32_t>(kind)}, fields...);
  return frame;
}

// Takes fields from bytes. Past the end it yields zeros, and ok() turns false.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  template <typename Field>
  Field Take() {
    Field field{};
    if (rest_.size() < sizeof(field)) {
      ok_ = false;
      rest_ = {};
    } else {
      std::memcpy(&field, rest_.data(), sizeof(field));
      rest_.remove_prefix(sizeof(field));
    }
    return field;
  }

  bool TakeBool() { return Take<uint8_t>() != 0; }

  // Takes the length of a list, and checks that there is room for its items.
  uint32_t TakeCount(size_t least_item_size) {
    const auto count = Take<uint32_t>();
    ok_ = ok_ && count <= rest_.size() / least_item_size;
    return ok_ ? count : 0;
  }

  std::string_view TakeText() {
    const uint32_t size = TakeCount(1);
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }

  template <typename Field>
  std::vector<Field> TakeList() {
    std::vector<Field> fields(TakeCount(sizeof(Field)));
    for (Field& field : fields) field = Take<Field>();
    return fields;
  }

  bool ok() const { return ok_; }
  bool more() const { return ok_ && !rest_.empty(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_WIRE_H_
