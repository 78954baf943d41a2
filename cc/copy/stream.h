#ifndef TFPLASMA_CC_COPY_STREAM_H_
#define TFPLASMA_CC_COPY_STREAM_H_

#include <cstddef>
#include <vector>

namespace tfplasma::internal {

using CopyFunction = void (*)(char* to, const char* from, size_t size);

// Returns the single-threaded copies that this processor can run, best first. The last is memcpy.
// The others use streaming stores, which do not first read each cache line that they overwrite.
std::vector<CopyFunction> SupportedCopyFunctions();

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_COPY_STREAM_H_
