#include "cc/client/arrow_header.h"

#include <algorithm>
#include <iterator>

#include "cc/client/wire.h"

namespace tfplasma::internal {
namespace {

// pyarrow 11 writes these bytes before every numeric array. They are four counts, and an Arrow
// stream whose only value refers to the array that follows.
constexpr uint32_t kPreambleWords[128] = {
    0x00000000, 0x00000000, 0x00000001, 0x00000000, 0xffffffff, 0x000000f0, 0x00000010, 0x000a0000,
    0x0006000c, 0x00080005, 0x0000000a, 0x00040100, 0x0000000c, 0x00080008, 0x00040000, 0x00000008,
    0x00000004, 0x00000001, 0x00000004, 0xffffff80, 0x0e010000, 0x00000018, 0x00000028, 0x00000004,
    0x00000002, 0x00000078, 0x00000030, 0x00000004, 0x7473696c, 0x00000000, 0x000c0008, 0x00080006,
    0x00000008, 0x00010000, 0x00000004, 0x00000002, 0x00000000, 0x00000001, 0xffffffcc, 0x02010000,
    0x00000010, 0x0000001c, 0x00000004, 0x00000000, 0x00000002, 0x00003531, 0x000c0008, 0x00070008,
    0x00000008, 0x01000000, 0x00000020, 0x00140010, 0x00060008, 0x000c0007, 0x00100000, 0x00000010,
    0x01010000, 0x00000010, 0x00000018, 0x00000004, 0x00000000, 0x00000001, 0x00000030, 0x00040004,
    0x00000004, 0x00000000, 0xffffffff, 0x000000c8, 0x00000014, 0x00000000, 0x0016000c, 0x00050006,
    0x000c0008, 0x0000000c, 0x00040300, 0x00000018, 0x00000018, 0x00000000, 0x000a0000, 0x000c0018,
    0x00080004, 0x0000000a, 0x0000005c, 0x00000010, 0x00000001, 0x00000000, 0x00000000, 0x00000004,
    0x00000000, 0x00000000, 0x00000001, 0x00000000, 0x00000008, 0x00000000, 0x00000004, 0x00000000,
    0x00000010, 0x00000000, 0x00000000, 0x00000000, 0x00000010, 0x00000000, 0x00000004, 0x00000000,
    0x00000000, 0x00000003, 0x00000001, 0x00000000, 0x00000000, 0x00000000, 0x00000000, 0x00000000,
    0x00000000, 0x00000000, 0x00000001, 0x00000000, 0x00000000, 0x00000000, 0x00000001, 0x00000000,
    0x00000000, 0x00000000, 0x00000000, 0x00000000, 0xffffffff, 0x00000000, 0x00000000, 0x00000000};
const std::string_view kPreamble(reinterpret_cast<const char*>(kPreambleWords),
                                 sizeof(kPreambleWords));

// These numbers come from Arrow's schemas.
constexpr uint32_t kContinuation = 0xffffffff;
constexpr size_t kStreamStart = 16;
constexpr uint16_t kVersion5 = 4;
constexpr uint8_t kTensorHeader = 4, kInt = 2, kFloat = 3;
enum MessageField { kHeaderType = 1, kHeader };
enum TensorField { kTypeTag, kType, kShape, kStrides };

struct ArrowType {
  DType dtype;
  uint8_t tag;
  int32_t width;  // An integer's bits, or a float's precision.
  bool is_signed;
};

constexpr ArrowType kArrowTypes[] = {
    {DType::kInt8, kInt, 8, true},       {DType::kInt16, kInt, 16, true},
    {DType::kInt32, kInt, 32, true},     {DType::kInt64, kInt, 64, true},
    {DType::kUint8, kInt, 8, false},     {DType::kUint16, kInt, 16, false},
    {DType::kUint32, kInt, 32, false},   {DType::kUint64, kInt, 64, false},
    {DType::kFloat16, kFloat, 0, false}, {DType::kFloat32, kFloat, 1, false},
    {DType::kFloat64, kFloat, 2, false},
};

template <typename Predicate>
const ArrowType* FindArrowType(Predicate matches) {
  const auto found = std::find_if(std::begin(kArrowTypes), std::end(kArrowTypes), matches);
  return found == std::end(kArrowTypes) ? nullptr : found;
}

const ArrowType* ArrowTypeOf(DType dtype) {
  return FindArrowType([&](const ArrowType& type) { return type.dtype == dtype; });
}

// Reads a flatbuffer by position. A read outside its bytes returns zeros, and ok() turns false.
class Flatbuffer {
 public:
  struct Vector {
    uint64_t first = 0;
    uint32_t size = 0;
  };

  explicit Flatbuffer(std::string_view bytes) : bytes_(bytes) {}

  bool ok() const { return ok_; }

  template <typename T>
  T At(uint64_t position) {
    Reader reader(bytes_.substr(std::min<uint64_t>(position, bytes_.size())));
    const T value = reader.Take<T>();
    ok_ = ok_ && reader.ok();
    return value;
  }

  uint64_t Follow(uint64_t position) { return position + At<uint32_t>(position); }

  template <typename T>
  T Scalar(uint64_t table, int field) {
    const uint64_t position = Find(table, field);
    return position == 0 ? T{} : At<T>(position);
  }

  uint64_t Table(uint64_t table, int field) {
    const uint64_t position = Find(table, field);
    ok_ = ok_ && position != 0;
    return Follow(position);
  }

  Vector VectorAt(uint64_t table, int field) {
    const uint64_t position = Find(table, field);
    if (position == 0) return {};
    return {Follow(position) + 4, At<uint32_t>(Follow(position))};
  }

 private:
  // Returns the position of a table's field, or 0 if the field is absent.
  uint64_t Find(uint64_t table, int field) {
    const uint64_t vtable = table - At<int32_t>(table);
    const int entry = 4 + 2 * field;
    const uint16_t offset = entry < At<uint16_t>(vtable) ? At<uint16_t>(vtable + entry) : 0;
    return offset == 0 ? 0 : table + offset;
  }

  std::string_view bytes_;
  bool ok_ = true;
};

Status DamagedHeader() { return Invalid("its array header is damaged"); }

Result<bool> IsColumnMajor(Flatbuffer& message, Flatbuffer::Vector strides, const Slot& slot) {
  if (slot.size == 0) return false;
  if (strides.size != 0 && strides.size != slot.shape.size()) return DamagedHeader();
  bool row_major = true, column_major = true;
  int64_t outer = slot.size, inner = FindDType(slot.dtype)->item_size;
  for (uint32_t i = 0; i < strides.size; inner *= slot.shape[i++]) {
    outer /= slot.shape[i];
    if (slot.shape[i] == 1) continue;
    const auto stride = message.At<int64_t>(strides.first + 8 * i);
    row_major = row_major && stride == outer;
    column_major = column_major && stride == inner;
  }
  if (!message.ok()) return DamagedHeader();
  if (!row_major && !column_major) return Invalid("its array is not contiguous");
  return !row_major;
}

Status NoArray(std::string_view data) {
  if (Reader(data.substr(std::min(data.size(), kStreamStart))).Take<uint32_t>() == kContinuation) {
    return Invalid(
        "it was serialized by pyarrow 11, of whose values only arrays of ints and floats can be "
        "read");
  }
  return Invalid("it does not hold tensors, but raw bytes");
}

}  // namespace

bool ArrowHasType(DType dtype) { return ArrowTypeOf(dtype) != nullptr; }

std::string GuardHeader() {
  std::string header(kAlignment, 0);
  std::memcpy(&header[kStreamStart], &kContinuation, sizeof(kContinuation));
  return header;
}

std::string ArrowHeader(DType dtype, const std::vector<int64_t>& shape, int64_t size) {
  using u8 = uint8_t;
  using u16 = uint16_t;
  using u32 = uint32_t;
  const ArrowType& type = *ArrowTypeOf(dtype);
  const u32 rank = shape.size();
  const u32 first_dimension = (120 + 4 * rank + 7) / 8 * 8;
  const u32 unpadded = first_dimension + 16 * rank;
  const u32 message_size = unpadded + (-(8 + unpadded) & (kAlignment - 1));

  std::string header;
  header.reserve(kPreamble.size() + 8 + message_size);
  Append(header.append(kPreamble), kContinuation, message_size);
  const size_t base = header.size();
  // A flatbuffer table starts with the distance back to its vtable. A vtable lists its own size,
  // its table's size, and the offset of each field.
  //
  // The root is at byte 0 of the message. The vtables of Message, Tensor, the type and a dimension
  // start at bytes 4, 16, 32 and 40.
  Append(header, u32{48});
  Append(header, u16{12}, u16{24}, u16{4}, u16{6}, u16{8}, u16{16});
  Append(header, u16{14}, u16{32}, u16{12}, u16{4}, u16{8}, u16{0}, u16{16}, u16{0});
  Append(header, u16{8}, u16{12}, u16{4}, u16{8});
  Append(header, u16{6}, u16{16}, u16{8}, u16{0});
  // The Message starts at byte 48, the Tensor at 72, the type at 104, and the shape at 116.
  Append(header, u32{48 - 4}, kVersion5, kTensorHeader, u8{0}, u32{72 - 56}, u32{0}, size);
  Append(header, u32{72 - 16}, u32{104 - 76}, u32{116 - 80}, u32{type.tag}, int64_t{0}, size);
  Append(header, u32{104 - 32}, type.width, u32{type.is_signed});
  Append(header, rank);
  for (u32 i = 0; i < rank; ++i) Append(header, first_dimension + 16 * i - (120 + 4 * i));
  header.resize(base + first_dimension);
  for (u32 i = 0; i < rank; ++i) Append(header, first_dimension + 16 * i - 40, u32{0}, shape[i]);
  header.resize(base + message_size);
  return header;
}

Result<Contents> ParseArrowHeader(std::string_view data) {
  Reader prefix(data.substr(std::min(data.size(), kPreamble.size())));
  if (data.substr(0, kPreamble.size()) != kPreamble || prefix.Take<uint32_t>() != kContinuation) {
    return NoArray(data);
  }
  const auto message_size = prefix.Take<uint32_t>();
  if (!prefix.ok()) return DamagedHeader();
  Flatbuffer message(data.substr(kPreamble.size() + 8, message_size));
  const uint64_t root = message.Follow(0);
  if (message.Scalar<uint8_t>(root, kHeaderType) != kTensorHeader) return DamagedHeader();
  const uint64_t tensor = message.Table(root, kHeader);

  const auto tag = message.Scalar<uint8_t>(tensor, kTypeTag);
  const uint64_t type_table = message.Table(tensor, kType);
  const int32_t width =
      tag == kInt ? message.Scalar<int32_t>(type_table, 0) : message.Scalar<int16_t>(type_table, 0);
  const bool is_signed = tag == kInt && message.Scalar<uint8_t>(type_table, 1) != 0;
  const ArrowType* type = FindArrowType([&](const ArrowType& candidate) {
    return candidate.tag == tag && candidate.width == width && candidate.is_signed == is_signed;
  });
  const auto dimensions = message.VectorAt(tensor, kShape);
  if (type == nullptr || dimensions.size > kMaxRank) return DamagedHeader();

  Slot slot{type->dtype, {}, 0};
  for (uint32_t i = 0; i < dimensions.size; ++i) {
    slot.shape.push_back(message.Scalar<int64_t>(message.Follow(dimensions.first + 4 * i), 0));
  }
  const auto strides = message.VectorAt(tensor, kStrides);
  if (!message.ok()) return DamagedHeader();
  auto size = ByteSize(slot.dtype, slot.shape);
  if (!size.ok()) return size.status();
  slot.size = *size;
  auto column_major = IsColumnMajor(message, strides, slot);
  if (!column_major.ok()) return column_major.status();
  slot.column_major = *column_major;
  return Contents{{std::move(slot)},
                  Grouping::kLone,
                  static_cast<int64_t>(kPreamble.size()) + 8 + message_size};
}

}  // namespace tfplasma::internal
