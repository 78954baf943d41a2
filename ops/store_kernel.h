#ifndef TFPLASMA_OPS_STORE_KERNEL_H_
#define TFPLASMA_OPS_STORE_KERNEL_H_

#include <functional>
#include <string>

#include "cc/client/client.h"
#include "cc/client/dtype.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tfplasma {

absl::Status ToAbsl(const Status& status);

// Also checks that the store can hold the type.
absl::StatusOr<DType> ToDType(tensorflow::DataType type);

// Reads the input `plasma_object_id`, which is the last.
absl::StatusOr<ObjectId> ObjectIdInput(tensorflow::OpKernelContext* context);

// A kernel that calls the store which its attribute `plasma_store_socket_name` names.
class StoreKernel : public tensorflow::AsyncOpKernel {
 protected:
  explicit StoreKernel(tensorflow::OpKernelConstruction* construction);

  const std::string& socket() const { return socket_; }

  // Runs `work` on a thread of its own, so that waiting takes no inter-op thread. It is given
  // `wait`, which a cancellation of the step and Ctrl-C now end as well.
  void RunBlocking(tensorflow::OpKernelContext* context, DoneCallback done, Wait wait,
                   std::function<absl::Status(Client&, const Wait&)> work) const;

 private:
  std::string socket_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_STORE_KERNEL_H_
