// Writes tensors to the store, and finds them in its objects.

#ifndef TFPLASMA_CC_CLIENT_TENSORS_H_
#define TFPLASMA_CC_CLIENT_TENSORS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/client/client.h"
#include "cc/client/dtype.h"

namespace tfplasma {

using Shape = std::vector<int64_t>;

// A row-major tensor in memory that it does not own. A string tensor's bytes are EncodeStrings'.
struct TensorView {
  DType dtype;
  Shape shape;
  std::string_view bytes;
};

struct StoredTensors {
  Grouping grouping;
  // At least one. Those of one dtype other than string lie end to end. Otherwise each is 64-byte
  // aligned; the first always is.
  std::vector<TensorView> tensors;
  // Set only for an array that pyarrow 11 wrote in Fortran order. Its view is then of this copy.
  std::unique_ptr<char[]> reordered;
};

Status PutTensors(Client& client, const ObjectId& id, const std::vector<TensorView>& tensors,
                  Grouping grouping = Grouping::kList, bool pin = false, const Wait& wait = {});

struct TensorDraft {
  Draft draft;
  char* elements;
};

// Makes a draft of one tensor, for the caller to fill and seal. It cannot hold strings.
Result<TensorDraft> CreateTensor(Client& client, const ObjectId& id, DType dtype,
                                 const Shape& shape, const Wait& wait = {});

// The views last as long as `buffer` and the result.
Result<StoredTensors> ReadTensors(const Buffer& buffer);

std::string EncodeStrings(const std::vector<std::string_view>& strings);
// The views point into the tensor's bytes.
Result<std::vector<std::string_view>> DecodeStrings(const TensorView& tensor);

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_TENSORS_H_
