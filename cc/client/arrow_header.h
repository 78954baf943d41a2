// The header that pyarrow 11 puts before a numeric array. Its one flatbuffer is written and read
// by hand, so that the op library compiles with nothing but TensorFlow's headers.

#ifndef TFPLASMA_CC_CLIENT_ARROW_HEADER_H_
#define TFPLASMA_CC_CLIENT_ARROW_HEADER_H_

#include <string>
#include <string_view>
#include <vector>

#include "cc/client/layout.h"

namespace tfplasma::internal {

// Returns whether Arrow's header can describe an array of `dtype`.
bool ArrowHasType(DType dtype);

// Returns the header for contents that pyarrow 11 cannot read. It is an empty Arrow stream, which
// makes pyarrow's `get` raise instead of returning wrong data.
std::string GuardHeader();

// Returns the header for an array whose items take `size` bytes. Its length is a multiple of 64.
std::string ArrowHeader(DType dtype, const std::vector<int64_t>& shape, int64_t size);

// Describes the one array in `data`, or fails with kInvalidArgument if the header is damaged. The
// caller must still check that the array fits in `data`.
Result<Contents> ParseArrowHeader(std::string_view data);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_ARROW_HEADER_H_
