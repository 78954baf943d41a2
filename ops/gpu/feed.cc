#include "ops/gpu/feed.h"

#include <algorithm>
#include <utility>

#include "ops/queue_tensors.h"
#include "ops/store_kernel.h"

namespace tfplasma {

using tensorflow::Tensor;

absl::StatusOr<std::vector<Tensor>> GpuFeed::Deliver(const internal::Taken& taken, bool with_keys,
                                                     absl::Span<const tensorflow::DataType> types,
                                                     const Wait& wait) {
  // The host makes the strings and a barrier's indices, and empty stand-ins for the other values.
  internal::Taken for_host = taken;
  for (internal::Value& value : for_host.values) {
    if (value.dtype != DType::kString) value = {value.name, value.dtype, {0}, {}, nullptr};
  }
  const auto on_host = ToTensors(for_host, with_keys, types, host_allocator_);
  if (!on_host.ok()) return on_host.status();

  Room room;
  {
    const std::lock_guard lock(mutex_);
    std::swap(room, room_);
  }
  const auto element = std::make_shared<std::vector<Tensor>>(*on_host);
  const size_t first_value = types.size() - taken.values.size();
  std::vector<cuda::Segment> segments;
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i] == tensorflow::DT_STRING) continue;
    tensorflow::TensorShape shape = (*on_host)[i].shape();
    std::vector<std::string_view> pieces = {(*on_host)[i].tensor_data()};
    if (i >= first_value) {
      const internal::Value& value = taken.values[i - first_value];
      TF_RETURN_IF_ERROR(tensorflow::TensorShape::BuildTensorShape(value.shape, &shape));
      pieces = value.pieces;
    }
    auto tensor = Place(i, types[i], shape, room);
    if (!tensor.ok()) return tensor.status();
    char* to = const_cast<char*>(tensor->tensor_data().data());
    for (const std::string_view piece : pieces) {
      segments.push_back({to, const_cast<char*>(piece.data()), piece.size()});
      to += piece.size();
    }
    (*element)[i] = std::move(*tensor);
  }
  TF_RETURN_IF_ERROR(ToAbsl(
      cuda::UploadAndWait(gpu_, taken, std::move(segments), std::move(room.free), element, wait)));
  SetAside(*element);
  return *element;
}

absl::StatusOr<Tensor> GpuFeed::Place(size_t component, tensorflow::DataType type,
                                      const tensorflow::TensorShape& shape, Room& room) {
  const int64_t size = shape.num_elements() * tensorflow::DataTypeSize(type);
  if (size == 0) return Tensor(allocator_, type, shape);
  if (component < room.bytes.size()) {
    const Tensor bytes = std::move(room.bytes[component]);
    if (bytes.IsInitialized() && bytes.NumElements() >= size) {
      Tensor tensor;
      TF_RETURN_IF_ERROR(tensor.BitcastFrom(bytes.Slice(0, size), type, shape));
      return tensor;
    }
  }
  room.free = nullptr;
  Tensor tensor(allocator_, type, shape);
  if (tensor.IsInitialized()) return tensor;
  return absl::ResourceExhaustedError("the GPU is out of memory for a tensor of shape " +
                                      shape.DebugString());
}

void GpuFeed::SetAside(const std::vector<Tensor>& element) {
  // By default the allocator would wait ten seconds for memory, and then fill the log.
  tensorflow::AllocationAttributes optional;
  optional.retry_on_failure = false;
  const std::lock_guard lock(mutex_);
  most_bytes_.resize(element.size());
  Room room;
  for (size_t i = 0; i < element.size(); ++i) {
    if (element[i].dtype() != tensorflow::DT_STRING) {
      most_bytes_[i] = std::max<int64_t>(most_bytes_[i], element[i].TotalBytes());
    }
    room.bytes.emplace_back(allocator_, tensorflow::DT_UINT8,
                            tensorflow::TensorShape({most_bytes_[i]}), optional);
  }
  if (auto free = gpu_.engine.Record(gpu_.compute); free.ok()) room.free = std::move(*free);
  room_ = std::move(room);
}

}  // namespace tfplasma
