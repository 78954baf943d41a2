// Tests that must pass on any GPU. With TFPLASMA_MOCK they use the mock driver, and otherwise the
// machine's own.

#include <future>

#include "cc/cuda/testing/harness.h"
#include "cc/cuda/testing/rig.h"

#ifdef TFPLASMA_MOCK
#include "cc/cuda/testing/mock_gpu.h"
#endif

namespace tfplasma::cuda {
namespace {

using Devices = std::vector<std::unique_ptr<Device>>;

// Transfers the places in one direction, right after a slow computation and right before another.
void CheckTransfer(Engine& engine, Program& program, ScratchFile& file, Direction direction,
                   const std::vector<Place>& places, uint64_t seed) {
  size_t size = 1;
  for (const Place& place : places) size = std::max(size, place.device + place.size + 1);
  std::string expected = RandomBytes(size, seed);
  for (const Place& place : places) {
    RandomBytes(place.size, ++seed).copy(file.bytes() + place.file, place.size);
  }
  program.Compute(expected);
  Must(Run(engine, direction, Between(program, file, direction, places)));
  for (const Place& place : places) {
    const std::string_view in_file(file.bytes() + place.file, place.size);
    if (direction == Direction::kUpload) expected.replace(place.device, place.size, in_file);
    REQUIRE(std::string_view(expected).substr(place.device, place.size) == in_file);
  }
  REQUIRE(program.Read(size) == expected);  // So the bytes between tensors are untouched too.
}

// Returns places for tensors of random size and alignment, from `start` in the file on.
std::vector<Place> RandomPlaces(std::mt19937_64& random, size_t start, size_t room) {
  std::vector<Place> places;
  const size_t alignment = size_t{1} << random() % 7, most_bits = 4 + random() % 17;
  const auto pad = [&](size_t offset) { return offset + -offset % alignment; };
  for (size_t count = random() % 600, device = 0, file = start; count > 0; --count) {
    const size_t size = random() % (size_t{1} << random() % most_bits);
    device = pad(device + random() % 3);
    file = pad(file + (random() % 50 == 0 ? 4096 : 0));
    if (std::max(device, file - start) + size >= room) break;
    places.push_back({device, file, size});
    device += size;
    file += size;
  }
  return places;
}

void RandomTensorsArriveInOrder(const Devices& devices, bool bounced) {
  ScratchFile file(20 * kMiB);
  file.refuses = bounced;
  Registry registry;
  const auto engine = Must(Engine::Start(*devices[0], registry));
  Program program(*devices[0], 4 * kMiB);
  std::mt19937_64 random(1);
  for (int round = 0; round < 60; ++round) {
    const size_t start =
        16 * kMiB - random() % (size_t{1} << random() % 22);  // Near a piece's end.
    CheckTransfer(*engine, program, file, kDirections[round % 2],
                  RandomPlaces(random, start, 4 * kMiB), random());
  }
  REQUIRE(!bounced || file.windows == 0);
}

void LargeTensorsAndFullPacksArrive(const Devices& devices, bool bounced) {
  ScratchFile file(40 * kMiB);
  file.refuses = bounced;
  Registry registry;
  const auto engine = Must(Engine::Start(*devices[0], registry));
  Program program(*devices[0], 36 * kMiB);
  std::vector<Place> small;
  for (size_t i = 0; i < 80; ++i)
    small.push_back({i * kSmallSegment, 64 + i * kSmallSegment, kSmallSegment});
  for (const Direction direction : kDirections) {
    CheckTransfer(*engine, program, file, direction, {{1, 5 * kMiB - 3, 35 * kMiB + 3}}, 1);
    CheckTransfer(*engine, program, file, direction, small, 2);
  }
}

void ThreadsAndDevicesShareOneRegistry(const Devices& devices, bool bounced) {
  ScratchFile file(8 * kMiB);
  file.refuses = bounced;
  Registry registry;
  std::vector<std::unique_ptr<Engine>> engines;
  for (const auto& device : devices) engines.push_back(Must(Engine::Start(*device, registry)));
  std::vector<std::future<void>> threads;
  for (size_t thread = 0; thread < 8; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      const size_t ordinal = thread % devices.size();
      Program program(*devices[ordinal], kMiB);
      std::mt19937_64 random(thread);
      for (int round = 0; round < 10; ++round) {
        CheckTransfer(*engines[ordinal], program, file, kDirections[round % 2],
                      RandomPlaces(random, thread * kMiB, kMiB), random());
      }
    }));
  }
  for (auto& thread : threads) thread.get();
  REQUIRE(file.windows <= 2);
}

void MemoryOutsideTheFileArrives(const Devices& devices, bool) {
  Registry registry;
  const auto engine = Must(Engine::Start(*devices[0], registry));
  Program program(*devices[0], 1000);
  std::string bytes = RandomBytes(1000, 1);
  const std::string sent = bytes;
  Must(engine->Upload({{}, {{program.memory(), bytes.data(), 1000}}, program.stream(), {}, {}}));
  bytes.assign(1000, 0);  // It has been read by now, so it needs no owner.
  REQUIRE(program.Read(1000) == sent);
}

bool RunOn(const std::string& name, const Devices& devices) {
  bool passed = true;
  for (const bool bounced : {false, true}) {
    const auto run = [&](const std::string& test, void (*function)(const Devices&, bool)) {
      passed &= RunTest(test + " on " + name + (bounced ? ", bounced" : ""),
                        [&] { function(devices, bounced); });
    };
    run("RandomTensorsArriveInOrder", RandomTensorsArriveInOrder);
    run("LargeTensorsAndFullPacksArrive", LargeTensorsAndFullPacksArrive);
    run("ThreadsAndDevicesShareOneRegistry", ThreadsAndDevicesShareOneRegistry);
    run("MemoryOutsideTheFileArrives", MemoryOutsideTheFileArrives);
  }
  return passed;
}

bool RunAll() {
  Devices devices;
  Status failure;
  while (failure.ok()) {
    auto gpu = OpenGpu(devices.size());
    if (gpu.ok()) devices.push_back(std::move(*gpu));
    failure = gpu.status();
  }
#ifdef TFPLASMA_MOCK
  return devices.size() == 2 && RunOn("the mock", devices) && KeptTheRules();
#else
  if (!devices.empty()) return RunOn(std::to_string(devices.size()) + " GPU(s)", devices);
  std::printf("SKIPPED, for it needs a GPU: %s\n", failure.message().c_str());
  return RunTest("ALackOfGpusIsAnError", [&] {
    REQUIRE(failure.code() == Code::kUnavailable);
    REQUIRE(failure.message().find("CUDA") != std::string::npos);
  });
#endif
}

}  // namespace
}  // namespace tfplasma::cuda

int main() { return tfplasma::cuda::RunAll() ? 0 : 1; }
