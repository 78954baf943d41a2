#include "cc/client/layout.h"

#include <algorithm>
#include <limits>

#include "cc/client/arrow_header.h"
#include "cc/client/wire.h"
#include "cc/copy/copy.h"

namespace tfplasma::internal {
namespace {

constexpr size_t kMaxTensors = 1 << 16;
// The limit is half the range of int64_t, so that the sum of two sizes cannot overflow.
constexpr int64_t kMaxBytes = std::numeric_limits<int64_t>::max() / 2;
// Metadata that starts with this describes what Arrow's header cannot. The last byte is a version.
constexpr std::string_view kDescriptionMagic = "\x93TENSOR\x01";

std::string ShapeText(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t dimension : shape)
    text += (text.empty() ? "" : ",") + std::to_string(dimension);
  return "[" + text + "]";
}

Status Check(const Slot& slot) {
  auto size = ByteSize(slot.dtype, slot.shape);
  if (!size.ok()) return size.status();
  if (slot.dtype == DType::kString ? slot.size >= *size : slot.size == *size) return {};
  return Invalid("a " + DTypeName(slot.dtype) + " tensor of shape " + ShapeText(slot.shape) +
                 " cannot have " + std::to_string(slot.size) + " bytes");
}

// Returns whether the tensors lie end to end, with no padding. There must be at least one.
bool Joined(const std::vector<Slot>& slots, Grouping grouping) {
  const DType dtype = slots.front().dtype;
  return grouping != Grouping::kElement && dtype != DType::kString &&
         std::all_of(slots.begin(), slots.end(), [&](const Slot& s) { return s.dtype == dtype; });
}

// Checks the slots, gives them offsets from `start` on, and returns where the last one ends.
Result<int64_t> Place(std::vector<Slot>& slots, Grouping grouping, int64_t start) {
  if (slots.empty() || slots.size() > kMaxTensors) {
    return Invalid("an object holds from 1 to " + std::to_string(kMaxTensors) + " tensors, not " +
                   std::to_string(slots.size()));
  }
  const bool joined = Joined(slots, grouping);
  int64_t end = start;
  for (Slot& slot : slots) {
    if (Status status = Check(slot); !status.ok()) return status;
    if (!joined) end += -end & (kAlignment - 1);
    if (slot.size > kMaxBytes - end) return Invalid("the tensors are too large");
    slot.offset = end;
    end += slot.size;
  }
  return end;
}

std::string Describe(const std::vector<Slot>& slots, Grouping grouping, int64_t start) {
  std::string description;
  description.reserve(128);  // Most fit, and then need no second allocation.
  description += kDescriptionMagic;
  Append(description, grouping, start, static_cast<uint32_t>(slots.size()));
  for (const Slot& slot : slots) {
    Append(description, slot.dtype, slot.size, static_cast<uint32_t>(slot.shape.size()));
    for (const int64_t dimension : slot.shape) Append(description, dimension);
  }
  return description;
}

Result<Contents> ParseDescription(std::string_view description) {
  constexpr size_t kLeastEntrySize = 16;
  Reader reader(description);
  Contents contents{{}, reader.Take<Grouping>(), reader.Take<int64_t>()};
  contents.slots.resize(reader.TakeCount(kLeastEntrySize));
  for (Slot& slot : contents.slots) {
    slot.dtype = reader.Take<DType>();
    slot.size = reader.Take<int64_t>();
    slot.shape = reader.TakeList<int64_t>();
  }
  if (!reader.ok()) return Invalid("its description of its tensors is cut short");
  return contents;
}

// Gives parsed tensors their offsets, and checks that they lie within `size` bytes.
Result<Contents> PlaceWithin(Result<Contents> contents, int64_t size) {
  if (!contents.ok()) return contents;
  const int64_t start = contents->start;
  if (start < 0 || start > size || start % kAlignment != 0) {
    return Invalid("its tensors cannot start at byte " + std::to_string(start));
  }
  auto end = Place(contents->slots, contents->grouping, start);
  if (!end.ok()) return end.status();
  if (*end > size) {
    return Invalid("its tensors need " + std::to_string(*end) + " bytes, and it has " +
                   std::to_string(size));
  }
  return contents;
}

}  // namespace

Result<int64_t> ByteSize(DType dtype, const std::vector<int64_t>& shape) {
  const DTypeInfo* info = FindDType(dtype);
  if (info == nullptr) return Invalid(DTypeName(dtype) + " cannot be stored");
  if (shape.size() > kMaxRank) {
    return Invalid("a tensor's rank may be at most " + std::to_string(kMaxRank) + ", not " +
                   std::to_string(shape.size()));
  }
  int64_t size = info->item_size;
  for (const int64_t dimension : shape) {
    if (dimension < 0 || dimension > kMaxBytes / size) {
      return Invalid("shape " + ShapeText(shape) + " is negative or too large");
    }
    size *= std::max<int64_t>(dimension, 1);
  }
  return std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : size;
}

Result<Plan> MakePlan(std::vector<Slot>& slots, Grouping grouping) {
  if (grouping == Grouping::kLone && slots.size() > 1)
    return Invalid("several tensors must be stored as a list");
  auto size = Place(slots, grouping, 0);
  if (!size.ok()) return size.status();
  const Slot& first = slots.front();
  const bool plain = Joined(slots, grouping) && ArrowHasType(first.dtype);
  Plan plan;
  if (!plain) {
    plan.header = GuardHeader();
  } else if (grouping == Grouping::kList) {
    plan.header = ArrowHeader(first.dtype, {*size / FindDType(first.dtype)->item_size}, *size);
  } else {
    plan.header = ArrowHeader(first.dtype, first.shape, *size);
  }
  const int64_t start = plan.header.size();
  for (Slot& slot : slots) slot.offset += start;
  if (grouping != Grouping::kLone || !plain) plan.metadata = Describe(slots, grouping, start);
  plan.data_size = start + *size;
  return plan;
}

std::vector<Slot> SlotsFor(const std::vector<TensorView>& tensors) {
  std::vector<Slot> slots;
  slots.reserve(tensors.size());
  for (const TensorView& tensor : tensors) {
    slots.push_back({tensor.dtype, tensor.shape, static_cast<int64_t>(tensor.bytes.size())});
  }
  return slots;
}

void Fill(char* data, const Plan& plan, const std::vector<Slot>& slots,
          const std::vector<TensorView>& tensors) {
  int64_t end = plan.header.copy(data, plan.header.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    std::memset(data + end, 0, slots[i].offset - end);
    Copy(data + slots[i].offset, tensors[i].bytes.data(), tensors[i].bytes.size());
    end = slots[i].offset + slots[i].size;
  }
}

Result<Contents> ParseContents(std::string_view data, std::string_view metadata) {
  if (metadata.substr(0, kPythonMagic.size()) == kPythonMagic) {
    return Invalid("it holds a Python value that is not a tensor");
  }
  auto contents = metadata.substr(0, kDescriptionMagic.size()) == kDescriptionMagic
                      ? ParseDescription(metadata.substr(kDescriptionMagic.size()))
                      : ParseArrowHeader(data);
  return PlaceWithin(std::move(contents), data.size());
}

Result<Contents> ParseElement(std::string_view metadata, int64_t data_size) {
  if (metadata.substr(0, kDescriptionMagic.size()) == kDescriptionMagic) {
    auto contents = ParseDescription(metadata.substr(kDescriptionMagic.size()));
    if (!contents.ok() || contents->grouping == Grouping::kElement) {
      return PlaceWithin(std::move(contents), data_size);
    }
  }
  return Invalid("it is not an element of a queue");
}

Result<Contents> ParseContents(const Buffer& buffer) {
  auto contents = ParseContents(buffer.data(), buffer.metadata());
  if (contents.ok()) return contents;
  return Invalid("object " + buffer.id().Hex() + ": " + contents.status().message());
}

}  // namespace tfplasma::internal
