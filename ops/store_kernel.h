#ifndef TFPLASMA_OPS_STORE_KERNEL_H_
#define TFPLASMA_OPS_STORE_KERNEL_H_

#include <deque>
#include <functional>
#include <string>

#include "cc/client/client.h"
#include "cc/client/tensors.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tfplasma {

absl::Status ToAbsl(const Status& status);

// Also checks that the store can hold the type.
absl::StatusOr<DType> ToDType(tensorflow::DataType type);

// Reads the input `plasma_object_id`, which is the last.
absl::StatusOr<ObjectId> ObjectIdInput(tensorflow::OpKernelContext* context);

// Views the inputs from `first` to before `end`. String tensors are encoded into `storage`.
absl::StatusOr<std::vector<TensorView>> ViewInputs(tensorflow::OpKernelContext* context, int first,
                                                   int end, std::deque<std::string>& storage);

std::vector<std::string_view> StringsOf(const tensorflow::Tensor& tensor);

// Returns a check for a wait, which a cancellation of `manager`, if any, and Ctrl-C turn true.
std::function<bool()> Interruption(tensorflow::CancellationManager* manager);

using Work = std::function<absl::Status(Client&, const Wait&)>;

// Runs `work` with the client of `socket`, on a thread of its own, so that waiting takes no
// inter-op thread. It is given `wait`, which Interruption now ends as well.
void RunBlocking(tensorflow::OpKernelContext* context, tensorflow::AsyncOpKernel::DoneCallback done,
                 const std::string& socket, Wait wait, Work work);

// Like RunBlocking, but first tries `work` on this thread with a very short wait, because
// changing threads costs more than most calls. `work` must change nothing if it times out.
void RunPromptly(tensorflow::OpKernelContext* context, tensorflow::AsyncOpKernel::DoneCallback done,
                 const std::string& socket, Wait wait, Work work);

// A kernel that calls the store which its attribute `plasma_store_socket_name` names.
class StoreKernel : public tensorflow::AsyncOpKernel {
 protected:
  explicit StoreKernel(tensorflow::OpKernelConstruction* construction);

  const std::string& socket() const { return socket_; }

 private:
  std::string socket_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_STORE_KERNEL_H_
