#ifndef TFPLASMA_OPS_GPU_ENGINES_H_
#define TFPLASMA_OPS_GPU_ENGINES_H_

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "cc/cuda/objects.h"
#include "ops/accelerator.h"

namespace tfplasma {

// An Accelerator that has an engine for each device, from its first use. It is never destroyed.
class Engines : public Accelerator {
 public:
  absl::Status SetOutputs(tensorflow::OpKernelContext* context,
                          std::shared_ptr<const Buffer> object, const std::vector<Upload>& uploads,
                          const Wait& wait) override;
  absl::Status Put(tensorflow::OpKernelContext* context, Client& client, const ObjectId& id,
                   std::vector<TensorView> tensors, bool pin, const Wait& wait) final;
  absl::Status Write(tensorflow::OpKernelContext* context, internal::Queue& queue,
                     const internal::Target& target, std::vector<TensorView> tensors,
                     const Wait& wait) final;
  void Sweep() final;

 protected:
  struct Location {
    int ordinal;
    cuda::Stream compute;
  };

 private:
  virtual Result<Location> Locate(tensorflow::OpKernelContext* context) = 0;
  // The result must last for ever.
  virtual Result<cuda::Device*> Open(int ordinal) = 0;

  Result<cuda::Site> SiteOf(tensorflow::OpKernelContext* context);

  cuda::Registry registry_;
  std::atomic<bool> started_{false};
  std::mutex mutex_;
  std::map<int, std::unique_ptr<cuda::Engine>> engines_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_GPU_ENGINES_H_
