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
      up_(device, registry, can_pack_, Direction::kUpload, std::move(up)),
      down_(device, registry, can_pack_, Direction::kDownload, std::move(down)),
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
             [&](const Resource& finished) { return device_.Await(transfer.compute, finished); });
}

Result<Resource> Engine::StartUpload(const Transfer& transfer) {
  Resource event;
  TFPLASMA_RETURN_IF_ERROR(Run(up_, transfer, [&](const Resource& finished) {
    event = finished;
    return Status();
  }));
  return event;
}

Status Engine::UploadAndWait(const Transfer& transfer) { return RunAndWait(up_, transfer); }

Status Engine::Download(const Transfer& transfer) { return RunAndWait(down_, transfer); }

Status Engine::RunAndWait(CopyStream& copy_stream, const Transfer& transfer) {
  return Run(copy_stream, transfer, [&](const Resource& finished) {
    return PollEvent(device_, finished, transfer.interrupted);
  });
}

Status Engine::Run(CopyStream& copy_stream, const Transfer& transfer,
                   const std::function<Status(const Resource&)>& follow) {
  Enqueued enqueued;
  const Status status = copy_stream.Enqueue(transfer, enqueued);
  PendingTransfer pending{&copy_stream, nullptr, transfer.owner, std::move(enqueued.registrations)};
  auto finished = device_.Record(copy_stream.stream());
  const Status followed = finished.ok() ? follow(*finished) : finished.status();
  if (!followed.ok() && followed.code() != Code::kCancelled) {
    // Events do not work, so only blocking keeps the copies from outliving their memory. If that
    // fails too, CUDA's context is lost and no copy is running.
    static_cast<void>(device_.Synchronize(copy_stream.stream()));
  } else if (pending.finished = *finished; !HasFinished(pending)) {
    const std::lock_guard lock(mutex_);
    pending_.push_back(std::move(pending));
    changed_.notify_one();
  }
  for (const std::string& warning : enqueued.warnings) {
    if (transfer.warn) transfer.warn(warning);
  }
  return status.ok() ? followed : status;
}

bool Engine::HasFinished(const PendingTransfer& pending) {
  auto happened = device_.HasHappened(pending.finished);
  if (!happened.ok()) static_cast<void>(device_.Synchronize(pending.copy_stream->stream()));
  return !happened.ok() || *happened;
}

// Owners are destroyed under the mutex, so that when this returns no other thread is still in the
// middle of releasing one.
void Engine::Sweep() {
  const std::lock_guard lock(mutex_);
  pending_.remove_if([this](const PendingTransfer& pending) { return HasFinished(pending); });
}

// This polls, because CUDA never calls a callback after an error, and a callback may not call CUDA.
void Engine::SweepUntilStopped() {
  for (;; Sweep(), registry_.Expire()) {
    {
      std::unique_lock lock(mutex_);
      if (stopping_ && pending_.empty()) return;
      changed_.wait_for(lock, 1s, [this] { return stopping_ || !pending_.empty(); });
    }
    std::this_thread::sleep_for(500us);
  }
}

}  // namespace tfplasma::cuda
