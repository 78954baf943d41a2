// Times our transfers on GPU 0 against plain CUDA, in turns. Each figure is a median.

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "cc/cuda/driver.h"
#include "cc/cuda/testing/rig.h"

namespace tfplasma::cuda {
namespace {

constexpr size_t kLarge = 64 * kMiB, kSmall = 4096, kSmallCount = 1000;
constexpr size_t kHeader = 704;  // Tensors start a little way into an object.
constexpr int kWarmUps = 3, kRounds = 31;

const Driver& Cuda() {
  static const Driver& driver = *Must(Driver::Get());
  return driver;
}

void Check(int result) { Must(Cuda().ToStatus("plain CUDA", result)); }

struct Rival {
  const char* name;
  std::function<void()> run;
};

// The first rival is ours. A run lasts until the compute stream could use its result.
void Race(const std::string& title, size_t bytes, Stream compute,
          const std::vector<Rival>& rivals) {
  std::vector<std::vector<double>> seconds(rivals.size());
  for (int round = -kWarmUps; round < kRounds; ++round) {
    for (size_t i = 0; i < rivals.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      rivals[i].run();
      Check(Cuda().StreamSynchronize(compute));
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      if (round >= 0) seconds[i].push_back(took.count());
    }
  }
  std::printf("%s\n", title.c_str());
  for (size_t i = 0; i < rivals.size(); ++i) {
    std::sort(seconds[i].begin(), seconds[i].end());
    const double median = seconds[i][kRounds / 2], ratio = median / seconds[0][kRounds / 2];
    std::printf("  %-28s %9.1f us %6.1f GB/s", rivals[i].name, median * 1e6, bytes / median / 1e9);
    if (i > 0) std::printf("  ours is %.2fx as fast", ratio);
    std::printf("\n");
  }
}

void Compare(Device& gpu, Direction direction) {
  const bool up = direction == Direction::kUpload;
  ScratchFile file(kLarge + 2 * kMiB), refusing(kLarge + 2 * kMiB), plain(kLarge);
  refusing.refuses = true;
  Registry registry;
  Program program(gpu, kLarge);
  const auto engine = Must(Engine::Start(gpu, registry));
  const auto compute = program.stream();
  const Resource allocation = Must(gpu.AllocatePageLocked(kLarge));
  char* const page_locked = static_cast<char*>(allocation.get());

  const auto copy = [&](char* host, size_t offset, size_t size) {
    const auto device = reinterpret_cast<DeviceAddress>(program.memory() + offset);
    Check(up ? Cuda().MemcpyHtoDAsync(device, host + offset, size, compute)
             : Cuda().MemcpyDtoHAsync(host + offset, device, size, compute));
  };
  const auto ours = [&](ScratchFile& from, const std::vector<Place>& places) {
    return
        [&, places] { Must(Run(*engine, direction, Between(program, from, direction, places))); };
  };
  const auto register_per_call = [&] {
    const Resource registration = Must(gpu.Register(plain.bytes(), kLarge, true));
    copy(plain.bytes(), 0, kLarge);
    Check(Cuda().StreamSynchronize(compute));
  };
  const std::string way = up ? "upload" : "download";
  Race("64 MiB " + way, kLarge, compute,
       {{"tfplasma", ours(file, {{0, kHeader, kLarge}})},
        {"tfplasma, bounced", ours(refusing, {{0, kHeader, kLarge}})},
        {"page-locked memory", [&] { copy(page_locked, 0, kLarge); }},
        {"pageable memory", [&] { copy(plain.bytes(), 0, kLarge); }},
        {"registering per call", register_per_call}});
  Race("1 MiB " + way, kMiB, compute,
       {{"tfplasma", ours(file, {{0, kHeader, kMiB}})},
        {"page-locked memory", [&] { copy(page_locked, 0, kMiB); }}});

  std::vector<Place> small;
  for (size_t i = 0; i < kSmallCount; ++i)
    small.push_back({i * kSmall, kHeader + i * kSmall, kSmall});
  Race("1,000 tensors of 4 KiB, " + way, kSmallCount * kSmall, compute,
       {{"tfplasma", ours(file, small)}, {"one page-locked copy each", [&] {
                                            for (size_t i = 0; i < kSmallCount; ++i)
                                              copy(page_locked, i * kSmall, kSmall);
                                          }}});
  if (file.windows == 0) std::printf("  Registration was refused, so all of ours were bounced.\n");
}

}  // namespace
}  // namespace tfplasma::cuda

int main() {
  using namespace tfplasma::cuda;
  try {
    const auto gpu = Must(OpenGpu(0));
    int device;
    Handle context;
    Check(Cuda().DeviceGet(&device, 0));
    Check(Cuda().DevicePrimaryCtxRetain(&context, device));
    Check(Cuda().CtxPushCurrent(context));
    for (const Direction direction : kDirections) Compare(*gpu, direction);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
