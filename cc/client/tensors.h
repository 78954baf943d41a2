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

// A row-major tensor in memory that it does not own. For a string tensor, `bytes` has the format
// that EncodeStrings makes.
struct TensorView {
  DType dtype;
  Shape shape;
  std::string_view bytes;
};

// The tensors that ReadTensors found in an object.
struct StoredTensors {
  Grouping grouping;
  // There is at least one, and the first is 64-byte aligned. If all have the same dtype, and it is
  // not string, they lie end to end. Otherwise each is 64-byte aligned.
  std::vector<TensorView> tensors;
  // If pyarrow 11 wrote the array in Fortran order, this owns a row-major copy, to which the view
  // points. Otherwise it is null.
  std::unique_ptr<char[]> reordered;
};

// Copies `tensors` into a new object and seals it. With `pin`, the store never evicts it. Fails
// with kInvalidArgument if there are no tensors, if there are several with Grouping::kLone, or if
// one's bytes do not match its dtype and shape. Otherwise it fails as Client::Put does.
Status PutTensors(Client& client, const ObjectId& id, const std::vector<TensorView>& tensors,
                  Grouping grouping = Grouping::kList, bool pin = false, const Wait& wait = {});

// A draft of one tensor. The caller writes the items to `elements`, and then seals `draft`.
struct TensorDraft {
  Draft draft;
  char* elements;
};

// Returns a draft of one tensor, for the caller to fill and seal. Fails with kInvalidArgument for
// strings or a bad shape, and otherwise as Client::Create does.
Result<TensorDraft> CreateTensor(Client& client, const ObjectId& id, DType dtype,
                                 const Shape& shape, const Wait& wait = {});

// Returns views of the tensors in `buffer`. They are valid while both `buffer` and the result live.
// Fails with kInvalidArgument if the object is damaged or holds something else.
Result<StoredTensors> ReadTensors(const Buffer& buffer);

// Returns the bytes of a string tensor: a uint64 for each string that says where it ends, and then
// the strings themselves.
std::string EncodeStrings(const std::vector<std::string_view>& strings);
// Returns the strings of `tensor`, as views into its bytes. Fails with kInvalidArgument if it is
// not a well-formed string tensor.
Result<std::vector<std::string_view>> DecodeStrings(const TensorView& tensor);

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_TENSORS_H_
