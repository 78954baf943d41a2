// Times the copy engine for the benchmarks, as a measure.Worker.

#include <sys/mman.h>

#include <chrono>
#include <iostream>
#include <numeric>
#include <vector>

#include "cc/copy/copy.h"

namespace {

using Clock = std::chrono::steady_clock;

// Warm, and on huge pages like the store's memory and NumPy's.
char* Allocate(size_t size) {
  auto* const memory =
      static_cast<char*>(std::aligned_alloc(2 << 20, (size | ((2 << 20) - 1)) + 1));
  madvise(memory, size, MADV_HUGEPAGE);
  std::iota(memory, memory + size, 0);
  return memory;
}

Clock::duration Copy(char* to, std::string_view data) {
  const auto start = Clock::now();
  tfplasma::Copy(to, data.data(), data.size());
  return Clock::now() - start;
}

}  // namespace

int main() {
  std::string work;
  for (size_t size, count; std::cin >> work >> size >> count;) {
    char *const source = Allocate(size), *const target = Allocate(size);
    std::vector<std::chrono::duration<double>> times(count);
    for (auto& took : times) took = Copy(target, {source, size});
    for (size_t i = 0; i < count; ++i) std::cout << (i == 0 ? '[' : ',') << times[i].count();
    std::cout << ']' << std::endl;
    std::free(source);
    std::free(target);
  }
}
