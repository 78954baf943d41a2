// Tests of plans, lifetimes and errors, on the mock driver.

#include "cc/cuda/engine.h"

#include <cuda.h>

#include <future>

#include "cc/cuda/testing/harness.h"
#include "cc/cuda/testing/mock_gpu.h"
#include "cc/cuda/testing/rig.h"

namespace tfplasma::cuda {
namespace {

using namespace std::chrono_literals;

struct Rig {
  explicit Rig(size_t memory = 4 * kMiB, Registry::Clock::duration idle_limit = 1h,
               MockSettings settings = {})
      : device(OpenMockGpu(settings)), registry(idle_limit), program(*device, memory) {}
  ~Rig() { Pause(false); }

  // Returns a transfer that keeps `owner` alive.
  Transfer For(Direction direction, const std::vector<Place>& places) {
    Transfer transfer = Between(program, file, direction, places);
    transfer.owner = std::make_shared<int>();
    transfer.warn = [this](std::string_view text) { warnings.emplace_back(text); };
    owner = transfer.owner;
    return transfer;
  }
  Status Move(Direction direction, const std::vector<Place>& places) {
    return Run(*engine, direction, For(direction, places));
  }

  bool WarnedOnceOf(std::string_view cause) const {
    return warnings.size() == 1 && warnings[0].find(cause) != std::string::npos;
  }

  const std::unique_ptr<Device> device;
  ScratchFile file{24 * kMiB};
  Registry registry;
  Program program;
  const std::unique_ptr<Engine> engine = Must(Engine::Start(*device, registry));
  std::weak_ptr<const void> owner;
  std::vector<std::string> warnings;
};

std::vector<Place> Small(size_t count, size_t size = 4096) {
  std::vector<Place> places;
  for (size_t i = 0; i < count; ++i) places.push_back({i * size, i * size, size});
  return places;
}

// Moves small tensors each way, twice, and checks that they arrive.
void CheckSmallTensors(Rig& rig) {
  for (int round = 0; round < 4; ++round) {
    const std::string on_host = RandomBytes(3 * 4096, round), on_device = RandomBytes(3 * 4096, 9);
    const Direction direction = kDirections[round % 2];
    on_host.copy(rig.file.bytes(), on_host.size());
    rig.program.Compute(on_device);
    Must(rig.Move(direction, Small(3)));
    const std::string& expected = direction == Direction::kUpload ? on_host : on_device;
    REQUIRE(rig.program.Read(expected.size()) == expected);
    REQUIRE(std::string_view(rig.file.bytes(), expected.size()) == expected);
  }
}

void OnlySmallNeighboursArePacked() {
  std::vector<char> host(kMiB);
  const auto at = [&](size_t offset, size_t size) {
    return Segment{&host[0], &host[offset], size};
  };
  const auto steps = PlanSteps({at(0, 10), at(5, 0), at(64, 10), at(74 + kWidestGap + 1, 1),
                                at(400, kSmallSegment + 1), at(401 + kSmallSegment, 1), at(0, 1)});
  std::vector<size_t> sizes, launches;
  for (const Step& step : steps) {
    sizes.push_back(step.run.size);
    launches.push_back(step.launches.size());
  }
  REQUIRE(sizes == (std::vector<size_t>{74, 1, kSmallSegment + 1, 1, 1}));
  REQUIRE(launches == (std::vector<size_t>{1, 0, 0, 0, 0}));
}

void AThousandTensorsTakeOneCopy() {
  for (const Direction direction : kDirections) {
    Rig rig;
    Must(rig.Move(direction, Small(1000)));
    REQUIRE(Copies() == 1 && mock_cuda_count("launches") == 4);
  }
}

void APieceIsRegisteredOnceEachWayAndNothingSynchronizes() {
  Rig rig;
  for (int round = 0; round < 6; ++round) {
    Must(rig.Move(kDirections[round % 2], {{0, 15 * kMiB + round, 2 * kMiB}}));
  }
  REQUIRE(mock_cuda_count("registrations") == 4 && Copies() == 12);
  REQUIRE(mock_cuda_count("stream_synchronizations") == 0);
}

void ARefusalIsRememberedAndCostsNoWindow() {
  Rig rig;
  mock_cuda_set("refuse_registrations", 1);
  rig.file.bytes()[0] = 'x';
  for (int round = 0; round < 3; ++round) Must(rig.Move(Direction::kUpload, Small(1)));
  REQUIRE(rig.program.Read(1) == "x");
  REQUIRE(mock_cuda_count("registrations") == 1 && rig.file.windows == 0);
  Must(rig.Move(Direction::kDownload, Small(1)));
  REQUIRE(rig.WarnedOnceOf("cuMemHostRegister: CUDA_ERROR_OPERATING_SYSTEM"));
  mock_cuda_set("refuse_registrations", 0);
  Must(rig.Move(Direction::kDownload, {{0, 20 * kMiB, 1}}));
  REQUIRE(rig.file.windows == 1);
}

void AGpuThatCannotRegisterReadOnlyMemoryGetsAWritableWindow() {
  Rig rig(kMiB, 1h, {{"registers_read_only", 0}});
  CheckSmallTensors(rig);
  REQUIRE(mock_cuda_count("registrations") == 1 && mock_cuda_count("copies_from_registered") == 4);
  REQUIRE(rig.warnings.empty());
}

// These are the GPUs that TensorFlow's wheel serves, and one of a family that does not exist yet.
void EveryFamilyOfGpusHasThePackingKernel() {
  for (const int capability : {60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120, 121, 150}) {
    Rig rig(kMiB, 1h, {{"capability", capability}});
    CheckSmallTensors(rig);
    REQUIRE(mock_cuda_count("launches") == 4 && mock_cuda_count("module_loads") == 1);
  }
}

void WhatCannotBePackedIsCopiedPlainlyWithOneWarning() {
  for (const auto& [setting, value, cause] :
       {std::tuple{"capability", 35, "CUDA_ERROR_NO_BINARY_FOR_GPU"},
        {"refuse_launches", 1, "cuLaunchKernel"},
        {"memory", 2 << 20, "CUDA_ERROR_OUT_OF_MEMORY"}}) {
    Rig rig(kMiB, 1h, {{setting, value}});
    CheckSmallTensors(rig);
    const int64_t allocations = mock_cuda_count("allocations");
    CheckSmallTensors(rig);
    REQUIRE(rig.WarnedOnceOf(cause) && mock_cuda_count("launches") == 0);
    REQUIRE(mock_cuda_count("allocations") == allocations && KeptTheRules());
  }
}

void AFileInUseKeepsItsIdlePiecesUnlessAnotherIsRefused() {
  Rig rig(kMiB, 0s);
  const auto span = [&](size_t offset, Direction direction) {
    return rig.registry.FindOrRegister(*rig.device, rig.file.For(direction),
                                       {nullptr, rig.file.base(direction) + offset, 1}, direction);
  };
  const Registry::Span in_use = span(0, Direction::kUpload);
  span(20 * kMiB, Direction::kUpload);
  rig.registry.Expire();
  REQUIRE(rig.file.windows == 2 && mock_cuda_count("unregistrations") == 0);
  rig.file.refuses = true;
  span(0, Direction::kDownload);
  rig.registry.Expire();
  REQUIRE(Eventually([&] { return rig.file.windows == 1; }));
}

void AReleasedPieceLastsUntilItsCopyHasFinished() {
  Rig rig;
  Must(rig.engine->UploadAndWait(rig.For(Direction::kUpload, {{0, 20 * kMiB, 1}})));
  Pause(true);
  Must(rig.Move(Direction::kUpload, Small(1)));
  REQUIRE(rig.registry.Release("another store").empty() && rig.file.windows == 2);
  REQUIRE(rig.registry.Release("scratch").size() == 2 && rig.file.windows == 1);
  Pause(false);
  REQUIRE(Eventually([&] { return rig.file.windows == 0; }));
}

void ManySmallUploadsFromOutsideTheStoreWaitForNothing() {
  Rig rig;
  const std::string bytes = RandomBytes(100 * 1024, 3);
  Transfer transfer = rig.For(Direction::kUpload, {});
  std::string sources = bytes, expected;
  for (size_t i = 0; i < 100; ++i) {
    transfer.segments.push_back({rig.program.memory() + i * 100, &sources[i * 1024], 100});
    expected += bytes.substr(i * 1024, 100);
  }
  Pause(true);
  Must(rig.engine->Upload(transfer));
  std::fill(sources.begin(), sources.end(), 0);
  Pause(false);
  REQUIRE(rig.program.Read(expected.size()) == expected);
}

void AnUploadAfterAnEventDoesNotWaitForLaterWork() {
  Rig rig;
  rig.file.bytes()[0] = 'x';
  Transfer transfer = rig.For(Direction::kUpload, Small(1));
  transfer.after = Must(rig.engine->Record(rig.program.stream()));
  const auto memory = reinterpret_cast<CUdeviceptr>(rig.program.memory());
  CUcontext context;
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  mock_cuda_set("computing", 1);  // The next copy stands for a step that is still running.
  cuMemcpyDtoDAsync(memory + kMiB, memory + 2 * kMiB, 1,
                    static_cast<CUstream>(rig.program.stream()));
  const Status uploaded = rig.engine->UploadAndWait(transfer);
  CUcontext left;
  cuCtxGetCurrent(&left);
  cuCtxSetCurrent(nullptr);
  mock_cuda_set("computing", 0);
  Must(uploaded);
  REQUIRE(rig.program.Read(1) == "x" && left == context);
}

void AnUploadReturnsAtOnceAndKeepsItsMemoryUntilItFinishes() {
  Rig rig(kMiB, 0s);
  Pause(true);
  Must(rig.Move(Direction::kUpload, Small(3)));
  rig.engine->Sweep();
  rig.registry.Expire();
  REQUIRE(!rig.owner.expired() && rig.file.windows == 1);
  Pause(false);
  REQUIRE(Eventually([&] { return rig.owner.expired() && rig.file.windows == 0; }));
  REQUIRE(KeptTheRules());
}

void ADownloadReturnsOnlyOnceItHasFinished() {
  Rig rig;
  Pause(true);
  rig.program.Compute("fresh");
  auto done =
      std::async(std::launch::async, [&] { return rig.Move(Direction::kDownload, Small(1)); });
  const bool waited = done.wait_for(50ms) == std::future_status::timeout;
  Pause(false);
  Must(done.get());
  REQUIRE(waited && std::string_view(rig.file.bytes(), 5) == "fresh" && rig.owner.expired());
}

void EveryWaitCanBeInterrupted() {
  for (const auto& [direction, bounced] : {std::pair{Direction::kDownload, false},
                                           {Direction::kDownload, true},
                                           {Direction::kUpload, true}}) {
    Rig rig(20 * kMiB);
    rig.file.refuses = bounced;
    Pause(true);
    {
      Transfer transfer = rig.For(direction, {{0, 0, 20 * kMiB}});
      transfer.interrupted = [&] { return Copies() >= (bounced ? 4 : 2); };
      REQUIRE(Run(*rig.engine, direction, transfer).code() == Code::kCancelled);
    }
    REQUIRE(!rig.owner.expired());
    Pause(false);
    REQUIRE(Eventually([&] { return rig.owner.expired(); }));

    // What the cancelled transfer left in the bounce buffers must not turn up later.
    std::memset(rig.file.bytes(), 0, 20 * kMiB);
    for (int i = 0; i < 5; ++i) Must(rig.Move(direction, {{0, 21 * kMiB, 1}}));
    REQUIRE(std::string_view(rig.file.bytes(), 20 * kMiB).find_first_not_of('\0') ==
            std::string::npos);
  }
}

// Returns how many calls the transfer made.
int FailOneCall(Direction direction, bool bounced, int failing) {
  const std::vector<Place> places = {{0, 0, 10}, {16, 64, 10}, {64, 16 * kMiB - 1000, 200'000}};
  const size_t size = 200'064;
  Rig rig(size);
  rig.file.refuses = bounced;
  rig.program.Compute(std::string(size, 'd'));
  for (const Place& place : places) std::memset(rig.file.bytes() + place.file, 'h', place.size);

  const int before = mock_cuda_count("calls");
  mock_cuda_set("fail_after", failing);
  const Status status = rig.Move(direction, places);
  const int calls = mock_cuda_count("calls") - before;
  mock_cuda_set("fail_after", -1);
  REQUIRE(status.ok() || status.message().find("CUDA_ERROR_UNKNOWN") != std::string::npos);

  if (!status.ok()) {
    // No copy may finish after the work that comes next, and the engine must still work.
    rig.program.Read(1);
    REQUIRE(Eventually([&] { return rig.owner.expired(); }));
    rig.program.Compute(std::string(size, 'd'));
    Must(rig.Move(direction, places));
  }
  const std::string on_device = rig.program.Read(size);
  for (const Place& place : places) {
    const std::string expected(place.size, direction == Direction::kUpload ? 'h' : 'd');
    REQUIRE(on_device.substr(place.device, place.size) == expected);
    REQUIRE(std::string_view(rig.file.bytes() + place.file, place.size) == expected);
  }
  REQUIRE(KeptTheRules());
  return calls;
}

void AnyCallMayFail() {
  for (const Direction direction : kDirections) {
    for (const bool bounced : {false, true}) {
      int failing = 0;
      while (FailOneCall(direction, bounced, failing) > failing) ++failing;
      REQUIRE(failing >= 10);
    }
  }
}

void ALostDeviceFailsItsTransfersAndLetsGo() {
  Rig rig;
  Pause(true);
  Must(rig.Move(Direction::kUpload, Small(1)));
  const auto uploaded = rig.owner;
  auto done =
      std::async(std::launch::async, [&] { return rig.Move(Direction::kDownload, Small(1)); });
  Eventually([&] { return Copies() == 2; });
  mock_cuda_set("lost", 1);
  REQUIRE(done.get().message().find("CUDA_ERROR_ILLEGAL_ADDRESS") != std::string::npos);
  REQUIRE(Eventually([&] { return uploaded.expired() && rig.owner.expired(); }));
  REQUIRE(rig.Move(Direction::kUpload, Small(1)).code() == Code::kInternal);
}

bool RunAll() {
  bool passed = true;
#define RUN(test)               \
  passed &= RunTest(#test, [] { \
    test();                     \
    REQUIRE(KeptTheRules());    \
  })
  RUN(OnlySmallNeighboursArePacked);
  RUN(AThousandTensorsTakeOneCopy);
  RUN(APieceIsRegisteredOnceEachWayAndNothingSynchronizes);
  RUN(ARefusalIsRememberedAndCostsNoWindow);
  RUN(AGpuThatCannotRegisterReadOnlyMemoryGetsAWritableWindow);
  RUN(EveryFamilyOfGpusHasThePackingKernel);
  RUN(WhatCannotBePackedIsCopiedPlainlyWithOneWarning);
  RUN(AFileInUseKeepsItsIdlePiecesUnlessAnotherIsRefused);
  RUN(AReleasedPieceLastsUntilItsCopyHasFinished);
  RUN(ManySmallUploadsFromOutsideTheStoreWaitForNothing);
  RUN(AnUploadAfterAnEventDoesNotWaitForLaterWork);
  RUN(AnUploadReturnsAtOnceAndKeepsItsMemoryUntilItFinishes);
  RUN(ADownloadReturnsOnlyOnceItHasFinished);
  RUN(EveryWaitCanBeInterrupted);
  RUN(AnyCallMayFail);
  RUN(ALostDeviceFailsItsTransfersAndLetsGo);
  return passed;
}

}  // namespace
}  // namespace tfplasma::cuda

int main() { return tfplasma::cuda::RunAll() ? 0 : 1; }
