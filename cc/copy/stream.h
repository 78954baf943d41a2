#ifndef TFPLASMA_CC_COPY_STREAM_H_
#define TFPLASMA_CC_COPY_STREAM_H_

#include <cstddef>
#include <vector>

namespace tfplasma::internal {

using CopyFunction = void (*)(char* to, const char* from, size_t size);

// The single-threaded copies that this processor can run, best first. The last is memcpy; the
// others use streaming stores, which spare the read of each line that they overwrite.
std::vector<CopyFunction> SupportedCopyFunctions();

}  // namespace tfplasma::internal

#endif  // TFPLASMA_CC_COPY_STREAM_H_
