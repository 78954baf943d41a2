#include "cc/copy/copy.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <string>
#include <thread>

#include "cc/copy/stream.h"

namespace tfplasma {
namespace {

constexpr size_t kLarge = (9 << 20) + 77;

const std::string& Noise() {
  static const std::string noise = [] {
    std::string bytes(kLarge + 64, 0);
    std::generate(bytes.begin(), bytes.end(), std::minstd_rand(1));
    return bytes;
  }();
  return noise;
}

template <typename Function>
bool CopiesExactly(Function copy, size_t size, size_t shift) {
  std::string got(size + 128, 0), want = got;
  copy(got.data() + shift, Noise().data() + 3, size);
  want.replace(shift, size, Noise(), 3, size);
  return got == want;
}

TEST(Copy, EveryFunctionHandlesEverySmallSizeAndAlignment) {
  for (const auto function : internal::SupportedCopyFunctions()) {
    for (size_t size = 0; size < 300; ++size) {
      for (size_t shift = 0; shift < 64; ++shift) ASSERT_TRUE(CopiesExactly(function, size, shift));
    }
  }
}

TEST(Copy, ThreadsCopyAtOnce) {
  std::vector<std::thread> threads;
  for (size_t shift = 0; shift < 4; ++shift) {
    threads.emplace_back([shift] {
      for (int i = 0; i < 5; ++i) EXPECT_TRUE(CopiesExactly(Copy, kLarge, shift));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Copy, WorksInAForkedChild) {
  ASSERT_TRUE(CopiesExactly(Copy, kLarge, 0));
  const pid_t child = fork();
  if (child == 0) _exit(CopiesExactly(Copy, kLarge, 1) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tfplasma
