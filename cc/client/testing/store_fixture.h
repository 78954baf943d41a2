#ifndef TFPLASMA_CC_CLIENT_TESTING_STORE_FIXTURE_H_
#define TFPLASMA_CC_CLIENT_TESTING_STORE_FIXTURE_H_

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "cc/client/client.h"

#define ASSERT_OK(expression)                       \
  do {                                              \
    const Status outcome = (expression);            \
    ASSERT_TRUE(outcome.ok()) << outcome.message(); \
  } while (false)

namespace tfplasma {

inline constexpr int64_t kCapacity = 16 << 20;

inline ObjectId Id(int number) {
  ObjectId id;
  std::memcpy(id.bytes.data(), &number, sizeof(number));
  return id;
}

// Returns whether `status` has this code, and a message that contains `phrase`.
inline bool Says(const Status& status, Code code, std::string_view phrase) {
  return status.code() == code && status.message().find(phrase) != std::string::npos;
}

inline int ExitStatus(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// Runs a store for each test, with the command that $TFPLASMA_COMMAND names, and provides two
// clients of it.
class StoreTest : public testing::Test {
 protected:
  void SetUp() override { StartStore(); }
  void TearDown() override {
    kill(store_, SIGTERM);
    EXPECT_EQ(ExitStatus(store_), 0);
  }

  void StartStore() {
    int ready[2];
    ASSERT_EQ(pipe(ready), 0);
    const std::string fd = std::to_string(ready[1]), size = std::to_string(kCapacity),
                      parent = std::to_string(getpid());
    store_ = fork();
    if (store_ == 0) {
      execl(std::getenv("TFPLASMA_COMMAND"), "tfplasma", "store", "-s", socket_.c_str(), "-m",
            size.c_str(), "--ready-fd", fd.c_str(), "--parent-pid", parent.c_str(), nullptr);
      _exit(1);
    }
    close(ready[1]);
    char line[6];
    ASSERT_EQ(read(ready[0], line, sizeof(line)), 6);
    close(ready[0]);
  }

  // Suspends the store, so that it stays connected but answers nothing.
  void StopStore() {
    kill(store_, SIGSTOP);
    waitpid(store_, nullptr, WUNTRACED);
  }

  std::vector<int32_t> Holders(const ObjectId& id) {
    auto listing = other_.List();
    for (const ObjectInfo& info : *listing) {
      if (info.id == id) return info.holders;
    }
    return {};
  }

  // Puts twice the store's capacity, so that all memory that is not held gets overwritten.
  void Churn() {
    for (int i = 0; i < 8; ++i)
      ASSERT_OK(other_.Put(Id(--last_marker_), std::string(4 << 20, '9')));
  }

  // The name is random, because sandboxed tests share /tmp and may have equal process ids.
  const std::string socket_ =
      "/tmp/tfplasma-test-" + std::to_string(std::random_device()()) + ".sock";
  pid_t store_ = -1;
  int last_marker_ = 0;
  Client client_{socket_}, other_{socket_};
};

}  // namespace tfplasma

#endif  // TFPLASMA_CC_CLIENT_TESTING_STORE_FIXTURE_H_
