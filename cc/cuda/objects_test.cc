// Transfers between a real store and a GPU of the mock driver.

#include "cc/cuda/objects.h"

#include <sys/stat.h>

#include <atomic>
#include <future>

#include "cc/client/connection.h"
#include "cc/client/testing/store_fixture.h"
#include "cc/cuda/testing/harness.h"
#include "cc/cuda/testing/mock_gpu.h"
#include "cc/cuda/testing/rig.h"

namespace tfplasma::cuda {
namespace {

const std::string kToArea = internal::wire::Encode(internal::wire::ToArea{});
const std::string kOldest = internal::wire::Encode(internal::wire::Next{});

using namespace std::chrono_literals;

class ObjectsTest : public StoreTest {
 protected:
  ~ObjectsTest() override {
    Pause(false);
    EXPECT_TRUE(KeptTheRules());
  }

  Sources OnDevice(size_t size) {
    return {{{DType::kUint8, {static_cast<int64_t>(size)}, {program_.memory(), size}}}, {true}, {}};
  }

  // Starts a put on a paused device, and returns once its copy is enqueued.
  std::future<Status> StartPut(const ObjectId& id, size_t size) {
    const int copies = Copies();
    Pause(true);
    auto done = std::async(std::launch::async, [=] {
      Wait wait;
      wait.interrupted = [this] { return interrupted_.load(); };
      return PutTensors(gpu_, client_, id, OnDevice(size), false, wait);
    });
    EXPECT_TRUE(Eventually([&] { return Copies() > copies; }));
    return done;
  }

  Status UploadWhole(const ObjectId& id) {
    const auto object = std::make_shared<Buffer>(Must(client_.Get(id)));
    const std::string_view data = object->data();
    return Upload(gpu_, object, {{program_.memory(), const_cast<char*>(data.data()), data.size()}},
                  {});
  }

  std::string FirstTensor(const ObjectId& id) {
    const Buffer object = Must(other_.Get(id));
    return std::string(Must(ReadTensors(object)).tensors.front().bytes);
  }

  const std::unique_ptr<Device> device_ = OpenMockGpu();
  Registry registry_;
  Program program_{*device_, 12 * kMiB};
  const std::unique_ptr<Engine> engine_ = Must(Engine::Start(*device_, registry_));
  const DeviceAccess gpu_{*engine_, program_.stream()};
  std::atomic<bool> interrupted_{false};
};

TEST_F(ObjectsTest, AnObjectFromTheDeviceIsByteForByteTheHosts) {
  const std::string bytes = RandomBytes(kMiB, 1), strings = EncodeStrings({"a", "", "bc"});
  program_.Compute(bytes);
  const auto sources = [&](const char* base) {
    return Sources{{{DType::kUint8, {3}, {base + 1, 3}},
                    {DType::kString, {3}, strings},
                    {DType::kFloat32, {0, 2}, {}},
                    {DType::kInt16, {5}, {base + 64, 10}},
                    {DType::kFloat32, {500, 500}, {base + 256, 1'000'000}}},
                   {true, false, true, true, true},
                   {}};
  };
  ASSERT_OK(PutTensors(gpu_, client_, Id(1), sources(program_.memory()), true, {}));
  ASSERT_OK(tfplasma::PutTensors(client_, Id(2), sources(bytes.data()).tensors));
  const Buffer got = Must(other_.Get(Id(1))), want = Must(other_.Get(Id(2)));
  EXPECT_TRUE(got.data() == want.data());
  EXPECT_EQ(got.metadata(), want.metadata());
  EXPECT_EQ(mock_cuda_count("launches"), 1);
  EXPECT_EQ(mock_cuda_count("registrations"), 1);
}

TEST_F(ObjectsTest, AnObjectIsSealedOnlyAfterItsCopy) {
  program_.Compute("fresh");
  program_.Read(1);
  auto done = StartPut(Id(1), 5);
  EXPECT_TRUE(Says(other_.Get(Id(1), Wait::Milliseconds(50)).status(), Code::kDeadlineExceeded,
                   "not sealed"));
  Pause(false);
  ASSERT_OK(done.get());
  EXPECT_EQ(FirstTensor(Id(1)), "fresh");
}

TEST_F(ObjectsTest, AnErrorAbortsTheObject) {
  auto done = StartPut(Id(1), 5);
  mock_cuda_set("lost", 1);
  EXPECT_TRUE(Says(done.get(), Code::kInternal, "CUDA_ERROR_ILLEGAL_ADDRESS"));
  EXPECT_TRUE(other_.List()->empty());
  ASSERT_OK(other_.Put(Id(1), std::string(kCapacity, 'x')));
}

TEST_F(ObjectsTest, ACancelledPutFreesItsIdAtOnceAndItsMemoryAfterItsCopy) {
  auto done = StartPut(Id(1), 12 * kMiB);
  interrupted_ = true;
  EXPECT_EQ(done.get().code(), Code::kCancelled);
  ASSERT_OK(other_.Put(Id(1), "the id is free"));
  const std::string large(12 * kMiB, 'x');
  EXPECT_EQ(other_.Put(Id(2), large).code(), Code::kResourceExhausted);
  Pause(false);
  EXPECT_TRUE(Eventually([&] { return other_.Put(Id(2), large).ok(); }));
}

TEST_F(ObjectsTest, AnObjectIsHeldUntilItsUploadHasFinished) {
  const std::string bytes = RandomBytes(5 * kMiB, 2);
  ASSERT_OK(other_.Put(Id(1), bytes));
  Pause(true);
  ASSERT_OK(UploadWhole(Id(1)));
  ASSERT_OK(other_.Delete({Id(1)}));
  Churn();
  EXPECT_EQ(Holders(Id(1)).size(), 1u);
  Pause(false);
  EXPECT_TRUE(program_.Read(bytes.size()) == bytes);
  engine_->Sweep();
  EXPECT_FALSE(*other_.Contains(Id(1)));
}

TEST_F(ObjectsTest, TheStoreKeepsRegisteredPagesUntilTheyExpire) {
  ASSERT_OK(other_.Put(Id(1), "x"));
  const Buffer object = Must(client_.Get(Id(1)));
  const auto& connection = internal::Connection::Of(object);
  const auto lock = [&](int64_t piece) {
    return internal::Connection::PrepareForPageLock(connection, piece, {});
  };
  // This store page-locks at most three pieces.
  const Resource second = Must(lock(1)), third = Must(lock(2));
  Registry brief(0s);
  const auto engine = Must(Engine::Start(*device_, brief));
  Pause(true);
  ASSERT_OK(Upload({*engine, program_.stream()}, std::make_shared<Buffer>(Must(client_.Get(Id(1)))),
                   {{program_.memory(), const_cast<char*>(object.data().data()), 1}}, {}));
  struct stat file{};
  fstat(connection->memory().fd(), &file);
  EXPECT_EQ(file.st_blocks * 512, 48 << 20);
  EXPECT_TRUE(Says(lock(3).status(), Code::kResourceExhausted, "at most 48 MiB"));
  Pause(false);
  EXPECT_TRUE(Eventually([&] { return lock(3).ok(); }));
}

TEST_F(ObjectsTest, WhatTheStoreWillNotLockIsBounced) {
  ASSERT_OK(other_.Put(Id(1), "bounced"));
  const Buffer object = Must(other_.Get(Id(1)));
  std::vector<Resource> locks;
  for (const int piece : {4, 5, 6}) {
    locks.push_back(Must(
        internal::Connection::PrepareForPageLock(internal::Connection::Of(object), piece, {})));
  }
  ASSERT_OK(UploadWhole(Id(1)));
  ASSERT_OK(PutTensors(gpu_, client_, Id(2), OnDevice(7), false, {}));
  EXPECT_EQ(FirstTensor(Id(2)), "bounced");
  EXPECT_EQ(mock_cuda_count("registrations"), 0);
}

TEST_F(ObjectsTest, ARestartedStoreIsRegisteredAnew) {
  for (const std::string text : {"first", "other"}) {
    ASSERT_OK(other_.Put(Id(1), text));
    ASSERT_OK(UploadWhole(Id(1)));
    EXPECT_EQ(program_.Read(5), text);
    TearDown();
    StartStore();
  }
  EXPECT_EQ(mock_cuda_count("registrations"), 2);
}

TEST_F(ObjectsTest, AFailedWriteLeavesItsPlaceAndAReturnedElementItsTurn) {
  internal::QueueSpec spec;
  spec.name = "area";
  spec.capacity = 2;
  spec.components = {{"", DType::kUint8, std::nullopt}};
  const std::string encoded = spec.Encode();
  internal::Queue queue(client_, encoded);
  mock_cuda_set("fail_after", 1);
  EXPECT_EQ(Write(gpu_, queue, kToArea, OnDevice(1), {}).code(), Code::kInternal);
  for (const std::string text : {"1", "2"}) {
    program_.Compute(text);
    ASSERT_OK(Write(gpu_, queue, kToArea, OnDevice(1), Wait::Milliseconds(10'000)));
  }
  auto returned = std::make_optional(Must(queue.Take(kOldest, {})));
  returned->GiveBack();
  const internal::Taken again = Must(queue.Take(kOldest, {}));
  returned.reset();
  Churn();
  EXPECT_EQ(again.values[0].pieces[0], "1");
  EXPECT_EQ(Must(queue.Take(kOldest, {})).values[0].pieces[0], "2");
}

}  // namespace
}  // namespace tfplasma::cuda
