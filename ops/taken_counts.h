#ifndef TFPLASMA_OPS_TAKEN_COUNTS_H_
#define TFPLASMA_OPS_TAKEN_COUNTS_H_

#include <atomic>
#include <cstdint>
#include <memory>

namespace tfplasma {

// The number of elements that one iterator has taken.
using TakenCount = std::shared_ptr<std::atomic<int64_t>>;

// Makes tfplasma_batches_taken report this count for the reader.
void PublishTakenCount(int64_t reader, TakenCount count);

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_TAKEN_COUNTS_H_
