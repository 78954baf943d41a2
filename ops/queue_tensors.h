// Converts between tensors and what cc/client/queue.h takes and gives.

#ifndef TFPLASMA_OPS_QUEUE_TENSORS_H_
#define TFPLASMA_OPS_QUEUE_TENSORS_H_

#include <functional>
#include <string>
#include <vector>

#include "cc/client/queue.h"
#include "tensorflow/core/framework/tensor.h"

namespace tfplasma {

// What a handle says. The socket is resolved by each kernel, where that runs.
struct QueueHandle {
  static absl::StatusOr<QueueHandle> Parse(const tensorflow::Tensor& handle);
  // `on_release` is called when the last copy of the tensor dies.
  tensorflow::Tensor ToTensor(std::function<void()> on_release) const;

  std::string socket;
  std::string spec;
  // The queue's incarnation when it was opened, or 0. It tells whether the store was restarted.
  uint64_t origin = 0;
};

// Returns the values, after the indices and keys if `with_keys`, and checks their types.
absl::StatusOr<std::vector<tensorflow::Tensor>> ToTensors(
    const internal::Taken& taken, bool with_keys, absl::Span<const tensorflow::DataType> types,
    tensorflow::Allocator* allocator);

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_QUEUE_TENSORS_H_
