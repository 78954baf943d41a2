#include "cc/cuda/gpus.h"

#include <unistd.h>

#include <thread>

namespace tfplasma::cuda {
namespace {

std::atomic<Gpus*> adopted_gpus{nullptr};

}  // namespace

Gpus& Gpus::OfProcess() {
  static Gpus& own = *new Gpus;
  Gpus* const adopted = adopted_gpus;
  return adopted != nullptr ? *adopted : own;
}

const Gpus::Shared* Gpus::Share() {
  static const Shared shared{sizeof(std::string), &OfProcess()};
  return &shared;
}

void Gpus::Adopt(const Shared& shared) {
  if (shared.string_size == sizeof(std::string)) adopted_gpus = shared.gpus;
}

Result<Engine*> Gpus::EngineFor(int ordinal) {
  if (pid_t first = 0; !started_in_.compare_exchange_strong(first, getpid()) && first != getpid()) {
    return Status(Code::kFailedPrecondition, "a forked child cannot use its parent's GPUs");
  }
  const std::lock_guard lock(mutex_);
  auto gpu = started_.find(ordinal);
  if (gpu == started_.end()) {
    auto device = OpenGpu(ordinal);
    auto engine = device.ok() ? Engine::Start(**device, registry_) : device.status();
    if (!engine.ok()) return engine.status();
    gpu = started_.emplace(ordinal, Started{std::move(*device), std::move(*engine)}).first;
  }
  return gpu->second.engine.get();
}

void Gpus::Sweep() {
  if (!HasStartedHere()) return;
  const std::lock_guard lock(mutex_);
  for (const auto& [ordinal, gpu] : started_) gpu.engine->Sweep();
}

void Gpus::Release(std::string_view socket) {
  using namespace std::chrono_literals;
  if (!HasStartedHere()) return;
  Sweep();
  const auto deadline = Registry::Clock::now() + 2s;
  for (const std::weak_ptr<void>& piece : registry_.Release(socket)) {
    for (; !piece.expired() && Registry::Clock::now() < deadline; Sweep()) {
      std::this_thread::sleep_for(200us);
    }
  }
  Sweep();  // This waits for a thread that is still in the middle of unregistering one.
}

bool Gpus::HasStartedHere() const { return started_in_ != 0 && started_in_ == getpid(); }

}  // namespace tfplasma::cuda
