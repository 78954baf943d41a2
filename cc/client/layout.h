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

// Opens the metadata of the Python client's values that are not tensors.
inline constexpr std::string_view kPythonMagic = "\x93PYTHON";

// What lies where in an object's data.
struct Slot {
  DType dtype;
  std::vector<int64_t> shape;
  int64_t size;  // In bytes.
  int64_t offset = 0;
  bool column_major = false;  // Only pyarrow 11 writes such arrays.
};

// An object to write: `header` at its start, and each tensor at its offset.
struct Plan {
  std::string header;
  std::string metadata;
  int64_t data_size;
};

struct Contents {
  std::vector<Slot> slots;
  Grouping grouping;
  int64_t start;
};

// The size of a tensor's elements, or for strings of their table of ends.
Result<int64_t> ByteSize(DType dtype, const std::vector<int64_t>& shape);

// Sets the slots' offsets too.
Result<Plan> MakePlan(std::vector<Slot>& slots, Grouping grouping);

std::vector<Slot> SlotsFor(const std::vector<TensorView>& tensors);

// Writes an object's data. The slot of a tensor that has no bytes is left as it is.
void Fill(char* data, const Plan& plan, const std::vector<Slot>& slots,
          const std::vector<TensorView>& tensors);

// Every slot of the result lies inside `data`.
Result<Contents> ParseContents(std::string_view data, std::string_view metadata);

// Like the above, and its error names the object.
Result<Contents> ParseContents(const Buffer& buffer);

inline Status Invalid(std::string message) {
  return Status(Code::kInvalidArgument, std::move(message));
}

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_LAYOUT_H_
