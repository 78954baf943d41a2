// Places tensors in an object, and finds them there, as docs/protocol.md specifies.
// go/internal/tensor/layout is its counterpart in Go.

#ifndef TFPLASMA_CC_CLIENT_LAYOUT_H_
#define TFPLASMA_CC_CLIENT_LAYOUT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cc/client/buffer.h"
#include "cc/client/dtype.h"
#include "cc/client/status.h"
#include "cc/client/tensors.h"

namespace tfplasma::internal {

inline constexpr int64_t kAlignment = 64;
inline constexpr size_t kMaxRank = 254;

// The metadata starts with this if the Python client stored a value that is not a tensor.
inline constexpr std::string_view kPythonMagic = "\x93PYTHON";

// Describes one tensor, and where it lies in an object's data.
struct Slot {
  DType dtype;
  std::vector<int64_t> shape;
  int64_t size;  // The size is in bytes.
  int64_t offset = 0;
  bool column_major = false;  // Only pyarrow 11 writes such arrays.
};

// Says how to write an object. Its data starts with `header`, and each tensor lies at the offset in
// its Slot.
struct Plan {
  std::string header;
  std::string metadata;
  int64_t data_size;
};

// Describes the tensors that were found in an object.
struct Contents {
  std::vector<Slot> slots;
  Grouping grouping;
  int64_t start;  // The offset of the first tensor in the data.
};

// Returns how many bytes a tensor's items take. For strings, it counts only the table of where each
// string ends. Fails with kInvalidArgument if no such tensor can be stored.
Result<int64_t> ByteSize(DType dtype, const std::vector<int64_t>& shape);

// Plans an object that holds `slots`, and sets their offsets. Fails with kInvalidArgument if they
// cannot be stored together.
Result<Plan> MakePlan(std::vector<Slot>& slots, Grouping grouping);

// Returns a slot for each tensor, with the offsets still unset.
std::vector<Slot> SlotsFor(const std::vector<TensorView>& tensors);

// Writes the header and the tensors to `data`. It skips a tensor whose view has no bytes.
void Fill(char* data, const Plan& plan, const std::vector<Slot>& slots,
          const std::vector<TensorView>& tensors);

// Finds the tensors in an object, and checks that they lie inside `data`. Fails with
// kInvalidArgument if the object is damaged or holds something else.
Result<Contents> ParseContents(std::string_view data, std::string_view metadata);

// Like the function above, but its error names the object.
Result<Contents> ParseContents(const Buffer& buffer);

// Like ParseContents, for an element of a queue, which has this much data.
Result<Contents> ParseElement(std::string_view metadata, int64_t data_size);

// Adds to `strings` those of `count` of the equal `rows` of a string tensor, from row `first` on.
// It looks at no other row, and fails as DecodeStrings does.
Status AppendStringRows(const TensorView& tensor, size_t rows, size_t first, size_t count,
                        std::vector<std::string_view>& strings);

inline Status Invalid(std::string message) {
  return Status(Code::kInvalidArgument, std::move(message));
}

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_LAYOUT_H_
