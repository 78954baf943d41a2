#include "cc/cuda/objects.h"

#include "cc/client/connection.h"
#include "cc/client/layout.h"

namespace tfplasma::cuda {
namespace {

using internal::Connection;
using internal::Plan;
using internal::Slot;

// How long the store gets to page-lock a piece. After that, the transfer uses bounce buffers.
constexpr int64_t kPageLockTimeoutMs = 5000;

// Makes a draft with `create`, fills it, and publishes it. If the copy fails, it aborts the draft.
template <typename Create, typename Publish>
Status Download(const DeviceAccess& gpu, const Sources& sources, Grouping grouping,
                const Wait& wait, const Create& create, const Publish& publish) {
  std::vector<Slot> slots = internal::SlotsFor(sources.tensors);
  auto plan = internal::MakePlan(slots, grouping);
  if (!plan.ok()) return plan.status();
  Result<Draft> created = create(*plan);
  if (!created.ok()) return created.status();
  const auto owner = std::make_shared<std::pair<Draft, std::shared_ptr<const void>>>(
      std::move(*created), sources.owner);
  Draft& draft = owner->first;

  std::vector<TensorView> on_host = sources.tensors;
  std::vector<Segment> segments;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (!sources.on_device[i]) continue;
    const std::string_view bytes = std::exchange(on_host[i].bytes, {});
    segments.push_back(
        {const_cast<char*>(bytes.data()), draft.mutable_data() + slots[i].offset, bytes.size()});
  }
  const Status status =
      gpu.engine.Download({FileOf(draft.buffer(), Direction::kDownload, wait), std::move(segments),
                           gpu.compute, owner, wait.interrupted, wait.warn});
  if (!status.ok()) {
    // Aborting frees the id, or the place in the queue, at once. The engine holds the memory for as
    // long as the device may write to it.
    static_cast<void>(draft.Abort(Wait::Milliseconds(0)));
    return status;
  }
  // The host's part is written last, because a download overwrites the gaps between small tensors.
  internal::Fill(draft.mutable_data(), *plan, slots, on_host);
  return publish(draft);
}

}  // namespace

File FileOf(const Buffer& object, Direction direction, const Wait& wait) {
  const std::shared_ptr<Connection>& connection = Connection::Of(object);
  const internal::Memory& memory = connection->memory();
  const auto open_window = [connection, interrupted = wait.interrupted](
                               size_t offset, size_t size,
                               bool writable) -> Result<std::shared_ptr<char>> {
    Wait briefly = Wait::Milliseconds(kPageLockTimeoutMs);
    briefly.interrupted = interrupted;
    auto lock =
        Connection::PrepareForPageLock(connection, offset / internal::wire::kPieceSize, briefly);
    if (!lock.ok()) return lock.status();
    auto window = internal::Map(connection->memory().fd(), offset, size,
                                writable ? internal::Access::kWrite : internal::Access::kRead);
    if (!window.ok()) return window;
    return std::shared_ptr<char>(std::make_shared<std::pair<Resource, Resource>>(*lock, *window),
                                 window->get());
  };
  // A reader that alone has an object sees it through the writable mapping.
  const size_t offset = reinterpret_cast<uintptr_t>(object.data().data()) -
                        reinterpret_cast<uintptr_t>(memory.writable());
  const bool writable = direction == Direction::kDownload || offset < memory.size();
  return {memory.id(),        direction == Direction::kDownload ? connection.get() : nullptr,
          connection->path(), writable ? memory.writable() : memory.readable(),
          memory.size(),      open_window};
}

Status Upload(const DeviceAccess& gpu, std::shared_ptr<const Buffer> object,
              std::vector<Segment> segments, const Wait& wait) {
  return gpu.engine.Upload({FileOf(*object, Direction::kUpload, wait), std::move(segments),
                            gpu.compute, object, wait.interrupted, wait.warn});
}

Status PutTensors(const DeviceAccess& gpu, Client& client, const ObjectId& id,
                  const Sources& sources, bool pin, const Wait& wait) {
  return Download(
      gpu, sources, Grouping::kList, wait,
      [&](const Plan& plan) { return client.Create(id, plan.data_size, plan.metadata, wait); },
      [&](Draft& draft) { return draft.Seal(pin, wait); });
}

Status Write(const DeviceAccess& gpu, internal::Queue& queue, internal::wire::Address target,
             const Sources& sources, const Wait& wait) {
  return Download(
      gpu, sources, Grouping::kElement, wait,
      [&](const Plan& plan) { return queue.Offer(target, plan, wait); },
      [&](Draft& draft) { return internal::Queue::Commit(draft, wait); });
}

}  // namespace tfplasma::cuda
