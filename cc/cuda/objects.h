// Moves tensors between a store and a device.

#ifndef TFPLASMA_CC_CUDA_OBJECTS_H_
#define TFPLASMA_CC_CUDA_OBJECTS_H_

#include <memory>
#include <string_view>
#include <vector>

#include "cc/client/client.h"
#include "cc/client/queue.h"
#include "cc/client/tensors.h"
#include "cc/cuda/engine.h"

namespace tfplasma::cuda {

// A device's engine, and the stream on which the caller computes.
struct DeviceAccess {
  Engine& engine;
  Stream compute;
};

// Describes the file that `object` lies in, for as long as `object` lasts. Its pieces are
// page-locked on the connection that holds the object, so that if this process dies, the store
// knows what its device may still be writing.
File FileOf(const Buffer& object, Direction direction, const Wait& wait);

// Enqueues uploads of the segments, and holds `object` until they finish. A segment whose host
// bytes lie outside the store is copied to bounce buffers first. It fails as Engine::Upload does.
Status Upload(const DeviceAccess& gpu, std::shared_ptr<const Buffer> object,
              std::vector<Segment> segments, const Wait& wait);

// The tensors of a write.
struct Sources {
  std::vector<TensorView> tensors;
  std::vector<bool> on_device;        // For each tensor, whether its bytes are on the device.
  std::shared_ptr<const void> owner;  // Keeps the bytes on the device alive.
};

// These are like tfplasma::PutTensors and Queue::Write, and also fail as Engine::Download does.
// Readers see the object only once its copy has completed, and never if that fails. The deadline of
// `wait` applies only to waits for the store.
Status PutTensors(const DeviceAccess& gpu, Client& client, const ObjectId& id,
                  const Sources& sources, bool pin, const Wait& wait);
Status Write(const DeviceAccess& gpu, internal::Queue& queue, internal::wire::Address target,
             const Sources& sources, const Wait& wait);

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_OBJECTS_H_
