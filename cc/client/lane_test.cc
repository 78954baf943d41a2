// Tests lanes with a real store and real processes.

#include "cc/client/lane.h"

#include <sys/mman.h>
#include <sys/ptrace.h>

#include <numeric>
#include <thread>

#include "cc/client/connection.h"
#include "cc/client/queue.h"
#include "cc/client/testing/store_fixture.h"

namespace tfplasma::internal {
namespace {

const std::string kToArea = wire::Encode(wire::ToArea{});
const std::string kOldest = wire::Encode(wire::Next{});

using Values = std::vector<int64_t>;

// One client's way to an area of numbers.
struct End {
  End(const std::string& socket, const std::string& name, int64_t capacity)
      : client(socket),
        spec(QueueSpec{
            {wire::Kind::kArea, name, false, 0, capacity, 0, 0, {{"", DType::kInt64, {}}}}}
                 .Encode()) {}

  Status Put(int64_t value, const Wait& wait = {}) {
    const std::string_view bytes(reinterpret_cast<const char*>(&value), sizeof(value));
    return queue.Write(kToArea, {{DType::kInt64, {}, bytes}}, wait);
  }
  Result<Taken> Take(const Wait& wait = {}) { return queue.Take(kOldest, wait); }
  int64_t Get() { return ValueOf(*Take()); }
  int64_t Size() { return queue.Control(Action::kSize, 0, {}, {})->ready; }
  // Closes the lane, as any request does that it cannot serve.
  void Disturb() { (void)queue.Take(wire::Encode(wire::Peek{}), Wait::Milliseconds(0)); }

  Values Drain() {
    Values values;
    while (Size() > 0) values.push_back(Get());
    return values;
  }

  static int64_t ValueOf(const Taken& taken) {
    return Reader(taken.values[0].pieces[0]).Take<int64_t>();
  }

  // Returns the open lane from which this end took an element, or null.
  Lane* LaneOf(const Taken& taken) {
    const std::lock_guard lock(ProcessMutex());
    const auto seat = Connection::Of(*taken.chunks[0])->FindSeat({false, kOldest, spec});
    return seat != nullptr ? &seat->lane() : nullptr;
  }

  Client client;
  const std::string spec;
  Queue queue{client, spec};
};

// Passes elements until a lane has opened and has a few slots, and returns that lane.
Lane* OpenLane(End& writer, End& reader) {
  Lane* lane = nullptr;
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(writer.Put(0).ok());
    for (int i = 0; i < 3; ++i) lane = reader.LaneOf(*reader.Take());
  }
  EXPECT_NE(lane, nullptr);
  return lane;
}

class LaneTest : public StoreTest {
 protected:
  // Requires that the store can give out all its memory.
  void ExpectNothingLeft() {
    const auto give_up = Wait::Clock::now() + std::chrono::seconds(10);
    Status status;
    do {  // The store may not have seen a death yet.
      status = other_.Create(Id(1), kCapacity).status();
    } while (!status.ok() && Wait::Clock::now() < give_up);
    ASSERT_OK(status);
  }
};

TEST_F(LaneTest, ServesPutsAndTakesWhileTheStoreIsStopped) {
  End writer(socket_, "a", 3), reader(socket_, "a", 3);
  OpenLane(writer, reader);
  StopStore();
  for (int i = 0; i < 1000; ++i) {
    EXPECT_TRUE(writer.Put(i).ok());
    EXPECT_EQ(reader.Get(), i);
  }
  EXPECT_TRUE(Says(reader.Take(Wait::Milliseconds(1)).status(), Code::kDeadlineExceeded, "'a'"));
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(writer.Put(i).ok());
  EXPECT_TRUE(Says(writer.Put(3, Wait::Milliseconds(1)), Code::kDeadlineExceeded, "make room"));
  kill(store_, SIGCONT);
  EXPECT_EQ(reader.Drain(), (Values{0, 1, 2}));
  ExpectNothingLeft();
}

TEST_F(LaneTest, ServesSeveralReadersWhileTheStoreIsStopped) {
  End writer(socket_, "a", 3), first(socket_, "a", 3), second(socket_, "a", 3);
  Lane* const lane = OpenLane(writer, first);
  ASSERT_EQ(OpenLane(writer, second), lane);
  StopStore();
  for (int i = 0; i < 1000; ++i) {
    EXPECT_TRUE(writer.Put(i).ok());
    EXPECT_EQ((i % 3 == 0 ? first : second).Get(), i);
  }
  EXPECT_TRUE(Says(second.Take(Wait::Milliseconds(1)).status(), Code::kDeadlineExceeded, "'a'"));
  kill(store_, SIGCONT);
  for (int i = 1; i <= 3; ++i) ASSERT_OK(writer.Put(i));
  {
    Result<Taken> kept = first.Take();
    second.Take()->GiveBack();
    EXPECT_EQ(second.Size(), 2);
    EXPECT_EQ(first.Drain(), (Values{2, 3}));
    Churn();
    EXPECT_EQ(End::ValueOf(*kept), 1);
  }
  ExpectNothingLeft();
}

TEST_F(LaneTest, AnInterruptedReaderThatIsSentToALaneTakesNothing) {
  End writer(socket_, "a", 3), first(socket_, "a", 3), second(socket_, "a", 3);
  ASSERT_OK(second.client.Connect());
  OpenLane(writer, first);
  ASSERT_OK(writer.Put(1));
  Wait interrupted;
  interrupted.interrupted = [] { return true; };
  EXPECT_EQ(second.Take(interrupted).status().code(), Code::kCancelled);
  EXPECT_EQ(first.Drain(), Values{1});
}

// The parameter is the number of connections that the reading threads use.
class ThreadsTest : public LaneTest, public testing::WithParamInterface<int> {};

INSTANTIATE_TEST_SUITE_P(Readers, ThreadsTest, testing::Values(1, 3));

TEST_P(ThreadsTest, ShareALaneThatKeepsClosing) {
  constexpr int kThreads = 3, kEach = 5000;
  End writer(socket_, "a", 8), onlooker(socket_, "a", 8);
  End readers[kThreads] = {{socket_, "a", 8}, {socket_, "a", 8}, {socket_, "a", 8}};
  std::vector<Values> got(kThreads);
  std::vector<std::thread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < kEach; ++i) ASSERT_OK(writer.Put(i * kThreads + t));
    });
    threads.emplace_back([&, t] {
      for (int i = 0; i < kEach; ++i) {
        got[t].push_back(readers[t % GetParam()].Get());
        if (i % 200 == 0) onlooker.Disturb();
        if (i % 50 == 0) {
          ASSERT_LE(onlooker.Size(), 8);
        }
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::vector<int> times_seen(kThreads * kEach);
  for (const Values& values : got) {
    Values last(kThreads, -1);
    for (const int64_t value : values) {
      ++times_seen.at(value);
      ASSERT_LT(std::exchange(last[value % kThreads], value), value);
    }
  }
  EXPECT_EQ(times_seen, std::vector<int>(kThreads * kEach, 1));
  ExpectNothingLeft();
}

TEST_F(LaneTest, AnElementThatIsGivenBackComesFirst) {
  End writer(socket_, "a", 4), reader(socket_, "a", 4);
  OpenLane(writer, reader);
  for (int i = 1; i <= 3; ++i) ASSERT_OK(writer.Put(i));
  reader.Take()->GiveBack();
  EXPECT_EQ(reader.Drain(), (Values{1, 2, 3}));
  ExpectNothingLeft();
}

TEST_F(LaneTest, NoticesTheStoresDeath) {
  End writer(socket_, "a", 4), reader(socket_, "a", 4);
  OpenLane(writer, reader);
  std::thread killer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    kill(store_, SIGKILL);
    ExitStatus(store_);
  });
  EXPECT_EQ(reader.Take().status().code(), Code::kUnavailable);
  killer.join();
  EXPECT_EQ(writer.Put(1).code(), Code::kUnavailable);
  StartStore();
  ASSERT_OK(writer.Put(2));
  EXPECT_EQ(reader.Get(), 2);
}

TEST_F(LaneTest, SurvivesScribbles) {
  std::mt19937_64 random(1);
  int damaged = 0;
  const std::string bystander(1 << 16, 'b');
  ASSERT_OK(other_.Put(Id(2), bystander));
  for (int trial = 0; trial < 300; ++trial) {
    End writer(socket_, "a", 8), reader(socket_, "a", 8);
    auto* const bytes = reinterpret_cast<uint8_t*>(OpenLane(writer, reader));
    for (int i = 0; i < 2; ++i) ASSERT_OK(writer.Put(i));
    for (int i = 0; i <= trial % 8; ++i) {
      // These are the words, the first cells and the first slots.
      const size_t slot = sizeof(Lane) - 64 * (wire::kLaneSlots - random() % 4);
      const size_t places[] = {random() % 320, 512 + random() % 128, slot + random() % 8,
                               slot + random() % 48};
      bytes[places[random() % 4]] = random() % 2 ? random() : random() % 4;
    }
    for (int i = 0; i < 4; ++i) {
      (void)writer.Put(i, Wait::Milliseconds(0));
      (void)reader.Take(Wait::Milliseconds(0));
    }
    reader.Disturb();
    Wait quietly = Wait::Milliseconds(0);
    quietly.warn = [](std::string_view) {};
    Status end;
    while ((end = reader.Take(quietly).status()).ok()) continue;
    damaged += Says(end, Code::kAborted, "has overwritten its shared memory");
    ASSERT_OK(reader.queue.Control(Action::kDelete, 0, {}, {}).status());
  }
  EXPECT_GT(damaged, 0);
  EXPECT_EQ(other_.Get(Id(2))->data(), bystander);
  ExpectNothingLeft();
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // They add too many steps.

// Interrupts a process after each instruction of a put or a take that changes the lane.
class EachStepTest : public LaneTest, public testing::WithParamInterface<std::tuple<bool, int>> {
 protected:
  // Runs the stopped child until it has changed the lane `count` times. Returns false if its call
  // ends first.
  static bool StepUntilChanges(pid_t child, const Lane* lane, int count) {
    std::string seen(reinterpret_cast<const char*>(lane), sizeof(Lane));
    for (int status; count > 0;) {
      ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr);
      waitpid(child, &status, 0);
      if (WSTOPSIG(status) != SIGTRAP) return false;
      if (std::memcmp(seen.data(), lane, sizeof(Lane)) != 0) {
        std::memcpy(seen.data(), lane, sizeof(Lane));
        --count;
      }
    }
    return true;
  }

  // Returns once the child has exited.
  static int Resume(pid_t child) {
    int status;
    do {
      ptrace(PTRACE_CONT, child, nullptr, nullptr);
      waitpid(child, &status, 0);
    } while (WIFSTOPPED(status));
    return WEXITSTATUS(status);
  }
};

TEST_P(EachStepTest, NothingIsLostOrRepeated) {
  const auto [child_writes, signal] = GetParam();
  int steps = 0, with_effect = 0;
  // The child's lane lies at the same address here, because it inherits this mapping.
  ASSERT_OK(other_.Connect());
  auto* const lane = static_cast<Lane**>(
      mmap(nullptr, sizeof(Lane*), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  for (bool interrupted = true; interrupted;) {
    SCOPED_TRACE(++steps);
    const std::string name = std::to_string(steps);
    const pid_t child = fork();
    if (child == 0) {
      End writer(socket_, name, 4), reader(socket_, name, 4);
      *lane = OpenLane(writer, reader);
      (void)writer.Put(1);
      if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(99);
      raise(SIGSTOP);
      const int64_t result = child_writes ? writer.Put(2).ok() : reader.Get();
      raise(SIGSTOP);
      _exit(result);
    }
    int status;
    waitpid(child, &status, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 99) GTEST_SKIP() << "ptrace is not allowed";
    interrupted = StepUntilChanges(child, *lane, steps);

    // Whether the child is stopped or dead, others go on, and find its call either made or not.
    if (signal == SIGKILL) {
      kill(child, SIGKILL);
      ExitStatus(child);
    }
    End other(socket_, name, 4);
    other.Disturb();
    ASSERT_OK(other.Put(3, Wait::Milliseconds(5000)));
    const Values before = other.Drain();
    const bool had_effect = before == (child_writes ? Values{1, 2, 3} : Values{3});
    ASSERT_TRUE(had_effect || (before == Values{1, 3})) << testing::PrintToString(before);
    with_effect += had_effect;
    if (signal == SIGSTOP) {
      EXPECT_TRUE(child_writes || other.Put(4).ok());
      EXPECT_EQ(Resume(child), child_writes || had_effect ? 1 : 4);
      const bool one_is_left = child_writes != had_effect;
      EXPECT_EQ(other.Drain(), one_is_left ? Values{child_writes ? 2 : 4} : Values{});
    }
    ExpectNothingLeft();
  }
  EXPECT_GT(with_effect, 1);
  // A take only marks its slot before the step that counts. A put claims a place and a slot.
  if (child_writes) {
    EXPECT_LT(with_effect, steps - 1);
  } else {
    EXPECT_EQ(with_effect, steps - 1);
  }
}

INSTANTIATE_TEST_SUITE_P(PutsAndTakes, EachStepTest,
                         testing::Combine(testing::Bool(), testing::Values(SIGKILL, SIGSTOP)));

// The parameter's first half says whether the lane closes before the child goes on or is killed.
using EachStepBesideAReaderTest = EachStepTest;

TEST_P(EachStepBesideAReaderTest, TheOtherGoesOnInTheLane) {
  const auto [closes, signal] = GetParam();
  int steps = 0, with_effect = 0;
  for (bool interrupted = true; interrupted; ++steps) {
    SCOPED_TRACE(steps);
    const std::string name = std::to_string(steps);
    End writer(socket_, name, 4), other(socket_, name, 4);
    ASSERT_OK(other.client.Connect());
    const pid_t child = fork();
    if (child == 0) {
      End own_writer(socket_, name, 4), reader(socket_, name, 4);
      if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(99);
      OpenLane(own_writer, reader);
      raise(SIGSTOP);
      const int64_t result = reader.Get();
      raise(SIGSTOP);
      _exit(result);
    }
    int status;
    waitpid(child, &status, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) == 99) GTEST_SKIP() << "ptrace is not allowed";
    Lane* const lane = OpenLane(writer, other);
    for (int i = 1; i <= 2; ++i) ASSERT_OK(writer.Put(i));
    interrupted = StepUntilChanges(child, lane, steps);

    // The other reader goes round all the cells, and needs neither the child nor a new lane.
    const bool had_effect = other.Get() == 2;
    with_effect += had_effect;
    if (!had_effect) {
      ASSERT_EQ(other.Get(), 2);
    }
    for (int i = 100; i < 400; ++i) {
      ASSERT_OK(writer.Put(i));
      ASSERT_EQ(other.Get(), i);
    }
    ASSERT_OK(writer.Put(3));
    EXPECT_FALSE(lane->state().closed);
    if (closes) other.Disturb();
    if (signal == SIGKILL) {
      kill(child, SIGKILL);
      ExitStatus(child);
    } else {
      EXPECT_EQ(Resume(child), had_effect ? 1 : 3);
    }
    EXPECT_EQ(other.Drain(), signal == SIGKILL || had_effect ? Values{3} : Values{});
    ExpectNothingLeft();
  }
  EXPECT_EQ(with_effect, steps - 1);  // The child's first change is the mark that makes it win.
}

INSTANTIATE_TEST_SUITE_P(Takes, EachStepBesideAReaderTest,
                         testing::Combine(testing::Bool(), testing::Values(SIGKILL, SIGSTOP)));

#endif

}  // namespace
}  // namespace tfplasma::internal
