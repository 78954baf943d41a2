#ifndef TFPLASMA_OPS_STORE_KERNEL_H_
#define TFPLASMA_OPS_STORE_KERNEL_H_

#include <deque>
#include <functional>
#include <string>

#include "cc/client/client.h"
#include "cc/client/tensors.h"
#include "ops/timeouts.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tfplasma {

// Converts the client's status to TensorFlow's, with the same code and message.
absl::Status ToAbsl(const Status& status);

// Converts TensorFlow's dtype to the client's. Fails if the store cannot hold that type.
absl::StatusOr<DType> ToDType(tensorflow::DataType type);

// Returns the kernel's last input, `plasma_object_id`. Fails unless it is a scalar of 20 bytes.
absl::StatusOr<ObjectId> ObjectIdInput(tensorflow::OpKernelContext* context);

// Returns views of the inputs whose indices are in [first, end). String tensors are encoded into
// `storage`, which must outlive the views. Fails if the store cannot hold an input's type.
absl::StatusOr<std::vector<TensorView>> ViewInputs(tensorflow::OpKernelContext* context, int first,
                                                   int end, std::deque<std::string>& storage);

// Returns views of the items of a string tensor.
std::vector<std::string_view> StringsOf(const tensorflow::Tensor& tensor);

// Returns a copy of `wait` that also ends on Ctrl-C or when `manager` is cancelled. `manager` may
// be null. The store's warnings go to the program that loaded the ops; see ops/warnings.h.
Wait KernelWait(Wait wait, tensorflow::CancellationManager* manager);

// The part of a kernel that calls the store.
using Work = std::function<absl::Status(Client&, const Wait&)>;

// Runs `work` with the client of `socket` and the KernelWait of `wait`, reports its error to
// `context`, and calls `done`. It uses a thread of its own, so that a long wait does not occupy one
// of TensorFlow's inter-op threads.
void RunBlocking(tensorflow::OpKernelContext* context, tensorflow::AsyncOpKernel::DoneCallback done,
                 const std::string& socket, Wait wait, Work work);

// Like RunBlocking, but first tries `work` on this thread with a very short wait, because
// changing threads costs more than most calls. `work` must change nothing if it times out.
void RunPromptly(tensorflow::OpKernelContext* context, tensorflow::AsyncOpKernel::DoneCallback done,
                 const std::string& socket, Wait wait, Work work);

// The base of kernels that call a store. The attribute `plasma_store_socket_name` says which store.
class StoreKernel : public tensorflow::AsyncOpKernel {
 protected:
  explicit StoreKernel(tensorflow::OpKernelConstruction* construction);

  const std::string& socket() const { return socket_; }

  const Role role_;

 private:
  std::string socket_;
};

}  // namespace tfplasma

#endif  // TFPLASMA_OPS_STORE_KERNEL_H_
