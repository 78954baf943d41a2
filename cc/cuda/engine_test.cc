// What only a device under the test's control can show: plans, lifetimes and errors.

#include "cc/cuda/engine.h"

#include <future>

#include "cc/cuda/testing/harness.h"
#include "cc/cuda/testing/late_device.h"
#include "cc/cuda/testing/rig.h"

namespace tfplasma::cuda {
namespace {

using namespace std::chrono_literals;

struct Rig {
  explicit Rig(size_t memory = 4 * kMiB, Registry::Clock::duration idle_limit = 1h)
      : registry(idle_limit), program(device, memory) {}
  ~Rig() { device.Pause(false); }

  // Its owner is `owner`.
  Transfer For(Direction direction, const std::vector<Place>& places) {
    Transfer transfer = Between(program, file, direction, places);
    transfer.owner = std::make_shared<int>();
    owner = transfer.owner;
    return transfer;
  }
  Status Move(Direction direction, const std::vector<Place>& places) {
    return Run(*engine, direction, For(direction, places));
  }

  LateDevice device;
  ScratchFile file{24 * kMiB};
  Registry registry;
  Program program;
  const std::unique_ptr<Engine> engine = Must(Engine::Start(device, registry));
  std::weak_ptr<const void> owner;
};

std::vector<Place> Small(size_t count, size_t size = 4096) {
  std::vector<Place> places;
  for (size_t i = 0; i < count; ++i) places.push_back({i * size, i * size, size});
  return places;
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
    REQUIRE(rig.device.counts().copies == 1 && rig.device.counts().launches == 4);
  }
}

void APieceIsRegisteredOnceEachWayAndNothingSynchronizes() {
  Rig rig;
  for (int round = 0; round < 6; ++round) {
    Must(rig.Move(kDirections[round % 2], {{0, 15 * kMiB + round, 2 * kMiB}}));
  }
  REQUIRE(rig.device.counts().registrations == 4 && rig.device.counts().copies == 12);
  REQUIRE(rig.device.counts().synchronizations == 0);
}

void ARefusalIsRememberedAndCostsNoWindow() {
  Rig rig;
  rig.device.Refuse(Direction::kUpload);
  rig.file.bytes()[0] = 'x';
  for (int round = 0; round < 3; ++round) Must(rig.Move(Direction::kUpload, Small(1)));
  REQUIRE(rig.program.Read(1) == "x");
  REQUIRE(rig.device.counts().registrations == 1 && rig.file.windows == 0);
  Must(rig.Move(Direction::kDownload, Small(1)));
  REQUIRE(rig.file.windows == 1);
}

void AnUploadReturnsAtOnceAndKeepsItsMemoryUntilItLands() {
  Rig rig(kMiB, 0s);
  rig.device.Pause(true);
  Must(rig.Move(Direction::kUpload, Small(3)));
  rig.engine->Sweep();
  rig.registry.Expire();
  REQUIRE(!rig.owner.expired() && rig.file.windows == 1);
  rig.device.Pause(false);
  REQUIRE(Eventually([&] { return rig.owner.expired() && rig.file.windows == 0; }));
  Must(rig.device.health());
}

void ADownloadReturnsOnlyOnceItHasLanded() {
  Rig rig;
  rig.device.Pause(true);
  rig.program.Compute("fresh");
  auto done =
      std::async(std::launch::async, [&] { return rig.Move(Direction::kDownload, Small(1)); });
  const bool waited = done.wait_for(50ms) == std::future_status::timeout;
  rig.device.Pause(false);
  Must(done.get());
  REQUIRE(waited && std::string_view(rig.file.bytes(), 5) == "fresh" && rig.owner.expired());
}

void EveryWaitCanBeInterrupted() {
  for (const auto& [direction, bounced] : {std::pair{Direction::kDownload, false},
                                           {Direction::kDownload, true},
                                           {Direction::kUpload, true}}) {
    Rig rig(20 * kMiB);
    rig.file.refuses = bounced;
    rig.device.Pause(true);
    {
      Transfer transfer = rig.For(direction, {{0, 0, 20 * kMiB}});
      transfer.interrupted = [&] { return rig.device.counts().copies >= (bounced ? 4 : 2); };
      REQUIRE(Run(*rig.engine, direction, transfer).code() == Code::kCancelled);
    }
    REQUIRE(!rig.owner.expired());
    rig.device.Pause(false);
    REQUIRE(Eventually([&] { return rig.owner.expired(); }));

    // What the cancelled one left in the bounce buffers must not turn up later.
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

  const int before = rig.device.counts().calls;
  rig.device.FailAfter(failing);
  const Status status = rig.Move(direction, places);
  const int calls = rig.device.counts().calls - before;
  rig.device.FailAfter(1 << 30);
  REQUIRE(status.ok() || status.message().find("as the test asked") != std::string::npos);

  if (!status.ok()) {
    // No copy may land after what comes next, and the engine must still work.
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
  Must(rig.device.health());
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
  rig.device.Pause(true);
  Must(rig.Move(Direction::kUpload, Small(1)));
  const auto uploaded = rig.owner;
  auto done =
      std::async(std::launch::async, [&] { return rig.Move(Direction::kDownload, Small(1)); });
  Eventually([&] { return rig.device.counts().copies == 2; });
  rig.device.Lose();
  REQUIRE(done.get().message().find("the device is lost") != std::string::npos);
  REQUIRE(Eventually([&] { return uploaded.expired() && rig.owner.expired(); }));
  REQUIRE(rig.Move(Direction::kUpload, Small(1)).code() == Code::kInternal);
}

bool RunAll() {
  bool passed = true;
#define RUN(test) passed &= RunTest(#test, test)
  RUN(OnlySmallNeighboursArePacked);
  RUN(AThousandTensorsTakeOneCopy);
  RUN(APieceIsRegisteredOnceEachWayAndNothingSynchronizes);
  RUN(ARefusalIsRememberedAndCostsNoWindow);
  RUN(AnUploadReturnsAtOnceAndKeepsItsMemoryUntilItLands);
  RUN(ADownloadReturnsOnlyOnceItHasLanded);
  RUN(EveryWaitCanBeInterrupted);
  RUN(AnyCallMayFail);
  RUN(ALostDeviceFailsItsTransfersAndLetsGo);
  return passed;
}

}  // namespace
}  // namespace tfplasma::cuda

int main() { return tfplasma::cuda::RunAll() ? 0 : 1; }
