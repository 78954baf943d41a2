#include "cc/cuda/objects.h"

#include "cc/client/connection.h"
#include "cc/client/layout.h"

namespace tfplasma::cuda {
namespace {

using internal::Connection;
using internal::Plan;
using internal::Slot;

// Past it, a transfer goes on through bounce buffers.
constexpr int64_t kLockTimeoutMs = 5000;

// Windows are locked on the connection that holds the object, so that the store knows whose
// memory a dead process's device may still be writing.
File FileOf(const Buffer& object, Direction direction, const Wait& wait) {
  const std::shared_ptr<Connection>& connection = Connection::Of(object);
  const internal::Memory& memory = connection->memory();
  const auto open_window = [connection, interrupted = wait.interrupted](
                               size_t offset, size_t size,
                               bool writable) -> Result<std::shared_ptr<char>> {
    Wait briefly = Wait::Milliseconds(kLockTimeoutMs);
    briefly.interrupted = interrupted;
    auto lock = Connection::Lock(connection, offset / internal::kPieceSize, briefly);
    if (!lock.ok()) return lock.status();
    auto window = internal::Map(connection->memory().fd(), offset, size, writable);
    if (!window.ok()) return window;
    return std::shared_ptr<char>(std::make_shared<std::pair<Resource, Resource>>(*lock, *window),
                                 window->get());
  };
  return {connection.get(), direction == Direction::kUpload ? memory.readable() : memory.writable(),
          memory.size(), open_window};
}

// Makes a draft, fills it, and publishes it; or else aborts it.
template <typename Create, typename Publish>
Status Download(const Site& site, const Sources& sources, Grouping grouping, const Wait& wait,
                const Create& create, const Publish& publish) {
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
      site.engine.Download({FileOf(draft.buffer(), Direction::kDownload, wait), std::move(segments),
                            site.compute, owner, wait.interrupted});
  if (!status.ok()) {
    // That frees the id or the place now. The memory stays ours while the device may write it.
    static_cast<void>(draft.Abort(Wait::Milliseconds(0)));
    return status;
  }
  // Last, because a download overwrites what lies between small tensors.
  internal::Fill(draft.mutable_data(), *plan, slots, on_host);
  return publish(draft);
}

}  // namespace

Status Upload(const Site& site, std::shared_ptr<const Buffer> object, std::vector<Segment> segments,
              const Wait& wait) {
  return site.engine.Upload({FileOf(*object, Direction::kUpload, wait), std::move(segments),
                             site.compute, object, wait.interrupted});
}

Status PutTensors(const Site& site, Client& client, const ObjectId& id, const Sources& sources,
                  bool pin, const Wait& wait) {
  return Download(
      site, sources, Grouping::kList, wait,
      [&](const Plan& plan) { return client.Create(id, plan.data_size, plan.metadata, wait); },
      [&](Draft& draft) { return draft.Seal(pin, wait); });
}

Status Write(const Site& site, internal::Queue& queue, const internal::Target& target,
             const Sources& sources, const Wait& wait) {
  return Download(
      site, sources, Grouping::kElement, wait,
      [&](const Plan& plan) { return queue.Offer(target, plan, wait); },
      [&](Draft& draft) { return internal::Queue::Commit(draft, wait); });
}

}  // namespace tfplasma::cuda
