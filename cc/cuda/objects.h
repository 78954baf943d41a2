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
struct Site {
  Engine& engine;
  Stream compute;
};

// Enqueues uploads, whose host sides mostly lie in `object`, and holds that until they finish.
Status Upload(const Site& site, std::shared_ptr<const Buffer> object, std::vector<Segment> segments,
              const Wait& wait);

// The tensors of a write.
struct Sources {
  std::vector<TensorView> tensors;
  std::vector<bool> on_device;        // For each of them, whether its bytes are the device's.
  std::shared_ptr<const void> owner;  // Of the device's bytes.
};

// Like tfplasma::PutTensors and Queue::Write. Readers see the object only once its copy has
// completed, and if that fails, never. Only waits for the store have a deadline.
Status PutTensors(const Site& site, Client& client, const ObjectId& id, const Sources& sources,
                  bool pin, const Wait& wait);
Status Write(const Site& site, internal::Queue& queue, const internal::Target& target,
             const Sources& sources, const Wait& wait);

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_OBJECTS_H_
