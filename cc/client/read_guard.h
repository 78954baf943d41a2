#ifndef TFPLASMA_CC_CLIENT_READ_GUARD_H_
#define TFPLASMA_CC_CLIENT_READ_GUARD_H_

#include <memory>

#include "cc/client/buffer.h"

namespace tfplasma::internal {

// Returns the data of `buffer` at an address where writes are allowed, but reach neither the object
// nor any other view of it. The data is 64-byte aligned, and `buffer` must outlive the result.
//
// Small data is copied. Large data is mapped copy-on-write, so only the pages that are written get
// copied. An element that no one else can see needs neither.
std::shared_ptr<char> GuardForReading(const Buffer& buffer);

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_CLIENT_READ_GUARD_H_
