// A tiny test framework, because these tests must build with CUDA's toolkit and nothing else.

#ifndef TFPLASMA_CC_CUDA_TESTING_HARNESS_H_
#define TFPLASMA_CC_CUDA_TESTING_HARNESS_H_

#include <chrono>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

#define REQUIRE(condition)                                                                 \
  do {                                                                                     \
    if (!(condition)) {                                                                    \
      throw std::runtime_error(__FILE__ ":" + std::to_string(__LINE__) + ": " #condition); \
    }                                                                                      \
  } while (false)

namespace tfplasma::cuda {

// Runs `test`, prints its outcome, and returns whether it passed.
inline bool RunTest(const std::string& name, const std::function<void()>& test) {
  std::string failure;
  try {
    test();
  } catch (const std::exception& error) {
    failure = error.what();
  }
  std::printf("%s %s %s\n", failure.empty() ? "ok  " : "FAIL", name.c_str(), failure.c_str());
  std::fflush(stdout);
  return failure.empty();
}

// Returns whether `holds` becomes true within 30 seconds.
inline bool Eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_TESTING_HARNESS_H_
