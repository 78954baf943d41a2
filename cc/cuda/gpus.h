#ifndef TFPLASMA_CC_CUDA_GPUS_H_
#define TFPLASMA_CC_CUDA_GPUS_H_

#include <sys/types.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "cc/cuda/engine.h"

namespace tfplasma::cuda {

// A process's engines, and the one registry that they share. It is thread-safe and never destroyed.
// Until an engine is first asked for, it has neither loaded the driver nor started a thread.
class Gpus {
 public:
  // What one library of a process passes to another, so that both use the same Gpus.
  struct Shared {
    size_t string_size;  // It differs between the standard libraries that cannot share objects.
    Gpus* gpus;
  };

  static Gpus& OfProcess();
  // The op library and the extension module each contain this code. After one has adopted what the
  // other shares, OfProcess gives both the same object.
  static const Shared* Share();
  static void Adopt(const Shared& shared);

  // Returns the engine of the GPU with that CUDA number, and starts it on first use. It fails as
  // OpenGpu and Engine::Start do, and with kFailedPrecondition in a child that was forked after an
  // engine had started.
  Result<Engine*> EngineFor(int ordinal);

  // Reports whether this very process has started an engine. A forked child has none of the
  // engines' threads, and may have inherited a locked mutex.
  bool HasStartedHere() const;

  // Drops the owners of all transfers that have finished.
  void Sweep();
  // Unregisters the pieces of the store at `socket`. It waits up to two seconds for the transfers
  // that are using them. After that, each piece goes when its transfers end.
  void Release(std::string_view socket);

 private:
  struct Started {
    std::unique_ptr<Device> device;
    std::unique_ptr<Engine> engine;
  };

  Registry registry_;
  std::atomic<pid_t> started_in_{0};
  std::mutex mutex_;
  std::map<int, Started> started_;
};

}  // namespace tfplasma::cuda

#endif  // TFPLASMA_CC_CUDA_GPUS_H_
