#ifndef TFPLASMA_CC_CUDA_TESTING_RIG_H_
#define TFPLASMA_CC_CUDA_TESTING_RIG_H_

#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "cc/cuda/engine.h"
#include "cc/cuda/testing/scratch_file.h"

namespace tfplasma::cuda {

inline std::string RandomBytes(size_t size, uint64_t seed) {
  std::string bytes(size + sizeof(uint64_t), 0);
  std::mt19937_64 random(seed);
  for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
    const uint64_t word = random();
    std::memcpy(&bytes[i], &word, sizeof(word));
  }
  bytes.resize(size);
  return bytes;
}

// Stands in for a program on any device. It has device memory, which only its compute stream uses.
class Program {
 public:
  Program(Device& device, size_t size)
      : device_(device),
        stream_(Must(device.NewStream())),
        memory_(Must(device.Allocate(size))),
        input_(Must(device.AllocatePageLocked(size))),
        output_(Must(device.AllocatePageLocked(size))) {}
  ~Program() { static_cast<void>(device_.Synchronize(stream())); }

  Stream stream() const { return stream_.get(); }
  char* memory() const { return static_cast<char*>(memory_.get()); }

  // Enqueues slow work that leaves `bytes` in the memory. The previous one must have finished.
  void Compute(const std::string& bytes) {
    char* const input = static_cast<char*>(input_.get());
    bytes.copy(input, bytes.size());
    for (int i = 0; i < 40; ++i)
      Must(device_.Copy(Direction::kUpload, memory(), input, 1, stream()));
    Must(device_.Copy(Direction::kUpload, memory(), input, bytes.size(), stream()));
  }

  // Returns what a kernel that is enqueued now sees.
  std::string Read(size_t size) {
    char* const output = static_cast<char*>(output_.get());
    Must(device_.Copy(Direction::kDownload, memory(), output, size, stream()));
    Must(PollEvent(device_, Must(device_.Record(stream())), nullptr));
    return {output, size};
  }

 private:
  Device& device_;
  const Resource stream_, memory_, input_, output_;
};

// Where a tensor lies in a program's memory and in a file.
struct Place {
  size_t device, file, size;
};

inline Transfer Between(const Program& program, ScratchFile& file, Direction direction,
                        const std::vector<Place>& places) {
  Transfer transfer{file.For(direction), {}, program.stream(), nullptr, nullptr};
  for (const Place& place : places) {
    transfer.segments.push_back(
        {program.memory() + place.device, file.base(direction) + place.file, place.size});
  }
  return transfer;
}

inline Status Run(Engine& engine, Direction direction, const Transfer& transfer) {
  return direction == Direction::kUpload ? engine.Upload(transfer) : engine.Download(transfer);
}

inline constexpr Direction kDirections[] = {Direction::kUpload, Direction::kDownload};
inline constexpr size_t kMiB = 1 << 20;

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_TESTING_RIG_H_
