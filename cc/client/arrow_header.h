// The header that pyarrow 11 puts before a numeric array. Its one flatbuffer is written and read
// by hand, so that the op library compiles with nothing but TensorFlow's headers.

#ifndef TFPLASMA_CC_CLIENT_ARROW_HEADER_H_
#define TFPLASMA_CC_CLIENT_ARROW_HEADER_H_

#include <string>
#include <string_view>
#include <vector>

#include "cc/client/layout.h"

namespace tfplasma::internal {

bool ArrowHasType(DType dtype);

// Stands before what pyarrow 11 could not read: an empty stream, at which its get raises.
std::string GuardHeader();

// Returns all that precedes `size` bytes of elements. Its size is a multiple of 64.
std::string ArrowHeader(DType dtype, const std::vector<int64_t>& shape, int64_t size);

// Returns one slot, not yet checked against the size of `data`.
Result<Contents> ParseArrowHeader(std::string_view data);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_ARROW_HEADER_H_
