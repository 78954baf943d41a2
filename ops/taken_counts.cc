#include "ops/taken_counts.h"

#include <map>
#include <mutex>

#include "ops/host.h"

namespace tfplasma {
namespace {

// These are never destroyed, because kernels may still run while the process exits.
std::mutex& taken_counts_mutex = *new std::mutex;
std::map<int64_t, TakenCount>& taken_counts = *new std::map<int64_t, TakenCount>;

}  // namespace

void PublishTakenCount(int64_t reader, TakenCount count) {
  const std::lock_guard lock(taken_counts_mutex);
  taken_counts[reader] = std::move(count);
}

extern "C" TFPLASMA_EXPORT int64_t tfplasma_batches_taken(int64_t reader) {
  const std::lock_guard lock(taken_counts_mutex);
  const auto found = taken_counts.find(reader);
  return found == taken_counts.end() ? 0 : found->second->load();
}

}  // namespace tfplasma
