#include "cc/cuda/engine.h"

#include <system_error>

namespace tfplasma::cuda {

using namespace std::chrono_literals;

Result<std::unique_ptr<Engine>> Engine::Start(Device& device, Registry& registry) {
  auto up = device.NewStream(), down = device.NewStream();
  if (!up.ok()) return up.status();
  if (!down.ok()) return down.status();
  try {
    return std::unique_ptr<Engine>(new Engine(device, registry, *up, *down));
  } catch (const std::system_error& error) {
    return Status(Code::kResourceExhausted, std::string("cannot start a thread: ") + error.what());
  }
}

Engine::Engine(Device& device, Registry& registry, Resource up, Resource down)
    : device_(device),
      registry_(registry),
      up_(device, registry, Direction::kUpload, std::move(up)),
      down_(device, registry, Direction::kDownload, std::move(down)),
      sweeper_([this] { SweepUntilStopped(); }) {}

Engine::~Engine() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  sweeper_.join();
}

Status Engine::Upload(const Transfer& transfer) {
  return Run(up_, transfer,
             [&](const Resource& landed) { return device_.Await(transfer.compute, landed); });
}

Status Engine::Download(const Transfer& transfer) {
  return Run(down_, transfer, [&](const Resource& landed) {
    return PollEvent(device_, landed, transfer.interrupted);
  });
}

Status Engine::Run(Lane& lane, const Transfer& transfer,
                   const std::function<Status(const Resource&)>& follow) {
  Flight flight{&lane, nullptr, transfer.owner, {}};
  const Status enqueued = lane.Enqueue(transfer, flight.registrations);
  auto landed = device_.Record(lane.stream());
  const Status followed = landed.ok() ? follow(*landed) : landed.status();
  if (!followed.ok() && followed.code() != Code::kCancelled) {
    // Events have failed, so only this keeps the copies from outliving their memory. If it fails
    // too, the context is lost and nothing runs any more.
    static_cast<void>(device_.Synchronize(lane.stream()));
  } else if (flight.landed = *landed; !HasLanded(flight)) {
    const std::lock_guard lock(mutex_);
    flights_.push_back(std::move(flight));
    changed_.notify_one();
  }
  return enqueued.ok() ? followed : enqueued;
}

bool Engine::HasLanded(const Flight& flight) {
  auto happened = device_.HasHappened(flight.landed);
  if (!happened.ok()) static_cast<void>(device_.Synchronize(flight.lane->stream()));
  return !happened.ok() || *happened;
}

// Owners die under the lock, so no release is still on its way when this returns.
void Engine::Sweep() {
  const std::lock_guard lock(mutex_);
  flights_.remove_if([this](const Flight& flight) { return HasLanded(flight); });
}

// It polls because a CUDA callback is never called after an error, and may not call CUDA.
void Engine::SweepUntilStopped() {
  for (;; Sweep(), registry_.Expire()) {
    {
      std::unique_lock lock(mutex_);
      if (stopping_ && flights_.empty()) return;
      changed_.wait_for(lock, 1s, [this] { return stopping_ || !flights_.empty(); });
    }
    std::this_thread::sleep_for(500us);
  }
}

}  // namespace tfplasma::cuda
