#include "cc/client/client.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <optional>
#include <random>
#include <thread>

#include "cc/client/queue.h"
#include "cc/client/tensors.h"
#include "cc/client/testing/store_fixture.h"

namespace tfplasma {
namespace {

const std::string kToArea = internal::wire::Encode(internal::wire::ToArea{});
const std::string kOldest = internal::wire::Encode(internal::wire::Next{});

class ClientTest : public StoreTest {
 protected:
  // Starts a get on another thread, and returns once the store has it.
  std::future<Status> WaitFor(const ObjectId& id) {
    const ObjectId marker = Id(--last_marker_);
    EXPECT_TRUE(other_.Put(marker, "").ok());
    auto done =
        std::async(std::launch::async, [=] { return client_.GetEach({marker, id}).status(); });
    while (Holders(marker).empty()) std::this_thread::yield();
    return done;
  }
};

TEST_F(ClientTest, PutsAndGetsAtEverySize) {
  EXPECT_EQ(*client_.Capacity(), kCapacity);
  for (const int size : {0, 1, 32 << 10, 9 << 20}) {
    const std::string data(size, 'x');
    ASSERT_OK(client_.Put(Id(size), data, "meta"));
    auto buffer = other_.Get(Id(size));
    ASSERT_OK(buffer.status());
    EXPECT_TRUE(buffer->data() == data);
    EXPECT_EQ(buffer->metadata(), "meta");
    EXPECT_EQ(client_.Put(Id(size), data).code(), Code::kAlreadyExists);
  }
  EXPECT_EQ(client_.Create(Id(2), -1).status().code(), Code::kInvalidArgument);
  EXPECT_EQ(client_.Create(Id(2), kCapacity + 1).status().code(), Code::kResourceExhausted);
}

TEST_F(ClientTest, FillsATensorInPlace) {
  auto tensor = CreateTensor(client_, Id(1), DType::kInt8, {2, 2});
  ASSERT_OK(tensor.status());
  std::memcpy(tensor->elements, "abcd", 4);
  EXPECT_TRUE(Says(other_.Get(Id(1), Wait::Milliseconds(5)).status(), Code::kDeadlineExceeded,
                   "not sealed"));
  ASSERT_OK(tensor->draft.Seal());
  EXPECT_TRUE(Says(tensor->draft.Seal(), Code::kFailedPrecondition, "already sealed"));
  auto buffer = other_.Get(Id(1), Wait::Milliseconds(0));
  auto stored = ReadTensors(*buffer);
  EXPECT_EQ(stored->tensors[0].shape, (Shape{2, 2}));
  EXPECT_EQ(stored->tensors[0].bytes, "abcd");
}

TEST_F(ClientTest, ADroppedDraftFreesItsId) {
  ASSERT_OK(client_.Create(Id(1), kCapacity).status());
  ASSERT_OK(other_.Put(Id(1), "x"));
}

TEST_F(ClientTest, AWaitHoldsUpNoOtherThreadAndEndsWithDisconnect) {
  auto first = WaitFor(Id(1)), second = WaitFor(Id(2));
  ASSERT_OK(client_.Put(Id(1), "x"));
  ASSERT_OK(first.get());
  client_.Disconnect();
  EXPECT_TRUE(Says(second.get(), Code::kUnavailable, "disconnected"));
}

TEST_F(ClientTest, AnInterruptEndsAWait) {
  Wait wait;
  wait.interrupted = [calls = 0]() mutable { return ++calls == 2; };
  EXPECT_EQ(client_.Get(Id(1), wait).status().code(), Code::kCancelled);
  ASSERT_OK(client_.Put(Id(1), "x"));
  EXPECT_TRUE(Holders(Id(1)).empty());
}

TEST_F(ClientTest, AnInterruptThatRacesADeliveryConsumesNothing) {
  internal::QueueSpec spec;
  spec.name = "area";
  spec.components = {{"", DType::kInt8, std::nullopt}};
  const std::string encoded = spec.Encode();
  Wait wait;
  wait.interrupted = [&] {
    return internal::Queue(other_, encoded).Write(kToArea, {{DType::kInt8, {}, "x"}}, {}).ok();
  };
  EXPECT_EQ(internal::Queue(client_, encoded).Take(kOldest, wait).status().code(),
            Code::kCancelled);
  auto taken = internal::Queue(other_, encoded).Take(kOldest, Wait::Milliseconds(5000));
  ASSERT_OK(taken.status());
  EXPECT_EQ(taken->values[0].pieces[0], "x");
}

TEST_F(ClientTest, AStoppedStoreHangsNothingAndLeaksNothing) {
  ASSERT_OK(client_.Put(Id(1), "x"));
  std::vector<Buffer> held;
  for (int i = 2; i < 2000; ++i) {
    ASSERT_OK(client_.Put(Id(i), ""));
    held.push_back(std::move(*client_.Get(Id(i))));
  }
  StopStore();
  Wait wait = Wait::Milliseconds(10);
  wait.grace = std::chrono::milliseconds(10);
  EXPECT_TRUE(Says(client_.Get(Id(1), wait).status(), Code::kDeadlineExceeded, "does not answer"));
  EXPECT_TRUE(Says(Client(socket_).Connect(wait), Code::kUnavailable, "does not answer"));
  held.clear();  // This sends more releases than the socket has room for.
  kill(store_, SIGCONT);
  ASSERT_OK(client_.Contains(Id(1)).status());
  EXPECT_TRUE(Holders(Id(1)).empty());
  EXPECT_TRUE(Holders(Id(1999)).empty());
}

TEST_F(ClientTest, AKilledStoreFailsWaitsAndANewOneIsFound) {
  ASSERT_OK(client_.Put(Id(1), "kept"));
  auto buffer = client_.Get(Id(1));
  auto waiting = WaitFor(Id(2));
  kill(store_, SIGKILL);
  ExitStatus(store_);
  EXPECT_TRUE(Says(waiting.get(), Code::kUnavailable, socket_));
  StartStore();
  ASSERT_OK(other_.Put(Id(1), "anew"));
  EXPECT_EQ(client_.Get(Id(1))->data(), "anew");
  EXPECT_EQ(buffer->data(), "kept");
}

TEST_F(ClientTest, ManyThreadsShareOneClient) {
  std::vector<std::thread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([this, thread] {
      // Each reads what its neighbour writes, so that most gets have to wait.
      for (int i = 0; i < 300; ++i) {
        const int neighbour = (thread + 1) % 8;
        ASSERT_OK(client_.Put(Id(i * 8 + thread), std::string(i * 200, 'a' + thread)));
        auto buffer = client_.Get(Id(i * 8 + neighbour));
        ASSERT_OK(buffer.status());
        ASSERT_TRUE(buffer->data() == std::string(i * 200, 'a' + neighbour));
        ASSERT_OK(client_.Delete({buffer->id()}));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_TRUE(other_.List()->empty());
}

TEST_F(ClientTest, AChildKeepsAViewThatItsParentDrops) {
  const std::string sevens(1 << 20, '7');
  ASSERT_OK(client_.Put(Id(1), sevens));
  std::optional<Result<Buffer>> buffer = client_.Get(Id(1));
  const pid_t child = fork();
  if (child == 0) {
    const bool told = client_.Put(Id(2), "").ok() && client_.Get(Id(3)).ok();
    _exit(told && (*buffer)->data() == sevens ? 0 : 1);
  }
  buffer.reset();
  ASSERT_OK(client_.Get(Id(2)).status());
  EXPECT_EQ(Holders(Id(1)), std::vector<int32_t>{child});
  ASSERT_OK(client_.Delete({Id(1)}));
  Churn();
  ASSERT_OK(client_.Put(Id(3), ""));
  EXPECT_EQ(ExitStatus(child), 0);
  EXPECT_FALSE(*client_.Contains(Id(1)));
}

TEST_F(ClientTest, AForkWithAStoppedStoreStillProtectsViews) {
  ASSERT_OK(client_.Put(Id(1), "7777"));
  std::optional<Result<Buffer>> buffer = client_.Get(Id(1));
  StopStore();
  const pid_t child = fork();
  if (child == 0) _exit(client_.Get(Id(2)).ok() && (*buffer)->data() == "7777" ? 0 : 1);
  kill(store_, SIGCONT);
  buffer.reset();
  client_.Disconnect();
  ASSERT_OK(other_.Delete({Id(1)}));
  EXPECT_TRUE(*other_.Contains(Id(1)));
  Churn();
  ASSERT_OK(other_.Put(Id(2), ""));
  EXPECT_EQ(ExitStatus(child), 0);
}

TEST_F(ClientTest, ForksWhileOtherThreadsAreBusy) {
  ASSERT_OK(client_.Put(Id(1), "x"));
  auto waiting = WaitFor(Id(2));
  std::atomic<bool> stop{false};
  std::thread busy([&] {
    while (!stop) ASSERT_OK(client_.Get(Id(1)).status());
  });
  for (int i = 0; i < 100; ++i) {
    const pid_t child = fork();
    if (child == 0) _exit(client_.Put(Id(10 + i), "y").ok() && client_.Get(Id(1)).ok() ? 0 : 1);
    EXPECT_EQ(ExitStatus(child), 0);
  }
  stop = true;
  busy.join();
  ASSERT_OK(client_.Put(Id(2), ""));
  ASSERT_OK(waiting.get());
  EXPECT_TRUE(Holders(Id(1)).empty());
}

}  // namespace
}  // namespace tfplasma
