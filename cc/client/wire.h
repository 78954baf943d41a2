// The native protocol's framing and primitive types, on which the generated protocol.h builds.
// go/internal/transport/wire is its counterpart in Go.

#ifndef TFPLASMA_CC_CLIENT_WIRE_H_
#define TFPLASMA_CC_CLIENT_WIRE_H_

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "cc/client/enums.h"
#include "cc/client/object_id.h"

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fields are copied as they lie");

namespace tfplasma::internal {

// Every frame starts with a Header. `size` counts the bytes of the body that follows.
struct Header {
  uint64_t size;
  uint32_t request;
  uint32_t kind;  // In a reply, this is a Code.
};
static_assert(sizeof(Header) == 16);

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

// Writes the body's size and the request's `number` into the header of `frame`. The number is 0 if
// nobody waits for a reply.
inline void Finish(std::string& frame, uint32_t number) {
  const uint64_t size = frame.size() - sizeof(Header);
  std::memcpy(frame.data(), &size, sizeof(size));
  std::memcpy(frame.data() + sizeof(size), &number, sizeof(number));
}

// Reads fields from the front of some bytes. Past the end it returns zeros, and ok() turns false.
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

  // Reads the length of a list, and checks that enough bytes remain for that many items.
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

  std::string_view TakeRest() { return std::exchange(rest_, {}); }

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

// Write and Read have an overload for each type of field. protocol.h adds those for its structs.
namespace wire {

// Lets a request refer to its caller's vector instead of copying it.
template <typename Item>
class ListView {
 public:
  ListView() = default;
  ListView(const std::vector<Item>& items) : items_(items.data()), size_(items.size()) {}

  const Item* begin() const { return items_; }
  const Item* end() const { return items_ + size_; }
  size_t size() const { return size_; }

 private:
  const Item* items_ = nullptr;
  size_t size_ = 0;
};

// These types are encoded by copying their bytes. Bool and DType have overloads of their own.
template <typename T>
inline constexpr bool kIsPlain =
    std::is_integral_v<T> || std::is_enum_v<T> || std::is_same_v<T, ObjectId>;

// Returns the fewest bytes that encode a T. Read checks a list's count against it before it
// allocates.
template <typename T>
constexpr size_t LeastSize() {
  if constexpr (std::is_same_v<T, DType>) {
    return 1;
  } else if constexpr (kIsPlain<T>) {
    return sizeof(T);
  } else if constexpr (std::is_aggregate_v<T>) {
    return T::kLeastSize;
  } else {
    return sizeof(uint32_t);  // A text, a list and a shape each have a count.
  }
}

template <typename T, typename = std::enable_if_t<kIsPlain<T>>>
void Write(std::string& bytes, const T& value) {
  Append(bytes, value);
}
inline void Write(std::string& bytes, bool value) { Append(bytes, uint8_t{value}); }
inline void Write(std::string& bytes, DType value) { Append(bytes, static_cast<uint8_t>(value)); }
inline void Write(std::string& bytes, std::string_view text) { AppendText(bytes, text); }

template <typename Item>
void Write(std::string& bytes, const std::vector<Item>& items);

template <typename Item>
void Write(std::string& bytes, ListView<Item> items) {
  Append(bytes, static_cast<uint32_t>(items.size()));
  for (const Item& item : items) Write(bytes, item);
}

template <typename Item>
void Write(std::string& bytes, const std::vector<Item>& items) {
  Write(bytes, ListView<Item>(items));
}

inline void Write(std::string& bytes, const std::optional<std::vector<int64_t>>& shape) {
  Write(bytes, shape.has_value());
  Write(bytes, shape ? ListView<int64_t>(*shape) : ListView<int64_t>());
}

template <typename T, typename = std::enable_if_t<kIsPlain<T>>>
void Read(Reader& reader, T& value) {
  value = reader.Take<T>();
}
inline void Read(Reader& reader, bool& value) { value = reader.TakeBool(); }
inline void Read(Reader& reader, DType& value) { value = DType{reader.Take<uint8_t>()}; }
inline void Read(Reader& reader, std::string& text) { text = reader.TakeText(); }

template <typename Item>
void Read(Reader& reader, std::vector<Item>& items) {
  items.resize(reader.TakeCount(LeastSize<Item>()));
  for (Item& item : items) Read(reader, item);
}

inline void Read(Reader& reader, std::optional<std::vector<int64_t>>& shape) {
  const bool has_rank = reader.TakeBool();
  Read(reader, shape.emplace());
  if (!has_rank) shape.reset();
}

// Returns a request's frame, with the number 0. After appending to it, call Finish again.
template <typename Request>
std::string Frame(const Request& request) {
  std::string frame;
  frame.reserve(64);
  Append(frame, Header{0, 0, Request::kKind});
  Write(frame, request);
  Finish(frame, 0);
  return frame;
}

// Returns one variant of a union, such as an Address, as a request carries it.
template <typename Variant>
std::string Encode(const Variant& variant) {
  std::string bytes(1, Variant::kTag);
  Write(bytes, variant);
  return bytes;
}

// Returns the next Message of `reader`. If that is malformed, `reader.ok()` turns false.
template <typename Message>
Message Decode(Reader& reader) {
  Message message;
  Read(reader, message);
  return message;
}

// Returns the Message at the start of `body`, with zeros for any fields that are missing.
template <typename Message>
Message Decode(std::string_view body) {
  Reader reader(body);
  return Decode<Message>(reader);
}

}  // namespace wire
}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_WIRE_H_
