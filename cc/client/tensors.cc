#include "cc/client/tensors.h"

#include <algorithm>

#include "cc/client/layout.h"

namespace tfplasma {

namespace {

using internal::Slot;

// Copies a column-major tensor's axes from `axis` on in row-major order, and returns the end of
// what it wrote.
char* ToRowMajor(const Slot& slot, size_t axis, const char* from, int64_t stride, char* to) {
  if (axis == slot.shape.size()) return std::copy_n(from, FindDType(slot.dtype)->item_size, to);
  for (int64_t i = 0; i < slot.shape[axis]; ++i) {
    to = ToRowMajor(slot, axis + 1, from + i * stride, stride * slot.shape[axis], to);
  }
  return to;
}

}  // namespace

Status PutTensors(Client& client, const ObjectId& id, const std::vector<TensorView>& tensors,
                  Grouping grouping, bool pin, const Wait& wait) {
  std::vector<Slot> slots = internal::SlotsFor(tensors);
  auto plan = internal::MakePlan(slots, grouping);
  if (!plan.ok()) return plan.status();
  const auto fill = [&](char* data) { internal::Fill(data, *plan, slots, tensors); };
  return client.Put(id, plan->data_size, fill, plan->metadata, pin, wait);
}

Result<TensorDraft> CreateTensor(Client& client, const ObjectId& id, DType dtype,
                                 const Shape& shape, const Wait& wait) {
  if (dtype == DType::kString) {
    return Status(Code::kInvalidArgument, "strings cannot be filled in place");
  }
  auto size = internal::ByteSize(dtype, shape);
  if (!size.ok()) return size.status();
  std::vector<Slot> slots = {{dtype, shape, *size}};
  auto plan = internal::MakePlan(slots, Grouping::kLone);
  if (!plan.ok()) return plan.status();
  auto draft = client.Create(id, plan->data_size, plan->metadata, wait);
  if (!draft.ok()) return draft.status();
  char* const data = draft->mutable_data();
  return TensorDraft{std::move(*draft), data + plan->header.copy(data, plan->header.size())};
}

Result<StoredTensors> ReadTensors(const Buffer& buffer) {
  auto contents = internal::ParseContents(buffer);
  if (!contents.ok()) return contents.status();
  StoredTensors stored{contents->grouping, {}, nullptr};
  for (Slot& slot : contents->slots) {
    const char* bytes = buffer.data().data() + slot.offset;
    if (slot.column_major) {
      stored.reordered.reset(new (std::nothrow) char[slot.size]);
      if (stored.reordered == nullptr) return Status(Code::kResourceExhausted, "out of memory");
      ToRowMajor(slot, 0, bytes, FindDType(slot.dtype)->item_size, stored.reordered.get());
      bytes = stored.reordered.get();
    }
    stored.tensors.push_back(
        {slot.dtype, std::move(slot.shape), {bytes, static_cast<size_t>(slot.size)}});
  }
  return stored;
}

std::string EncodeStrings(const std::vector<std::string_view>& strings) {
  std::string encoded;
  uint64_t end = 0;
  for (const std::string_view text : strings) internal::Append(encoded, end += text.size());
  encoded.reserve(encoded.size() + end);
  for (const std::string_view text : strings) encoded += text;
  return encoded;
}

Result<std::vector<std::string_view>> DecodeStrings(const TensorView& tensor) {
  std::vector<std::string_view> strings;
  Status status = internal::AppendStringRows(tensor, 1, 0, 1, strings);
  if (!status.ok()) return status;
  return strings;
}

Status internal::AppendStringRows(const TensorView& tensor, size_t rows, size_t first, size_t count,
                                  std::vector<std::string_view>& strings) {
  auto table_size = ByteSize(DType::kString, tensor.shape);
  if (!table_size.ok()) return table_size.status();
  if (tensor.dtype != DType::kString || tensor.bytes.size() < static_cast<size_t>(*table_size)) {
    return Status(Code::kInvalidArgument, "the tensor does not hold strings");
  }
  const std::string_view text = tensor.bytes.substr(*table_size);
  const auto end_of = [&](size_t index) {
    return Reader(tensor.bytes.substr(index * sizeof(uint64_t))).Take<uint64_t>();
  };
  const size_t row_size = *table_size / sizeof(uint64_t) / rows;
  size_t index = first * row_size;
  for (uint64_t start = index == 0 ? 0 : end_of(index - 1); index < (first + count) * row_size;
       ++index) {
    const uint64_t end = end_of(index);
    if (end < start || end > text.size()) {
      return Status(Code::kInvalidArgument,
                    "string " + std::to_string(index) + " lies outside its tensor");
    }
    strings.push_back(text.substr(start, end - start));
    start = end;
  }
  return {};
}

}  // namespace tfplasma
