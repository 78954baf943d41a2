// What TensorFlow's C API lacks: tensors that fail instead of aborting, runs that can be cancelled
// one by one, and the hosting of tfplasma's op library.

#ifndef TFPLASMA_GO_TF_SHIM_H_
#define TFPLASMA_GO_TF_SHIM_H_

#include <stdbool.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// With `data`, the tensor borrows those `size` bytes, which must be 64-byte aligned.
// Otherwise it is allocated; only strings are initialized.
TF_Tensor* tfgo_new_tensor(TF_DataType dtype, const int64_t* dims, int rank, void* data,
                           size_t size, TF_Status* status);
void tfgo_reshape(TF_Tensor* tensor, const int64_t* dims, int rank, TF_Status* status);
// Writes a TensorProto of under 2 GiB, which is all that protocol buffers can parse.
void tfgo_serialize(TF_Tensor* tensor, TF_Buffer* proto, TF_Status* status);
// Whether another tensor, or a slice of one, uses this tensor's memory.
bool tfgo_is_shared(TF_Tensor* tensor);

void tfgo_abandon(TF_OperationDescription* description);

// Whether `operation` and all that it depends on can run on one thread, in any order that the graph
// allows: no kernel among them blocks its thread until another has run.
bool tfgo_fits_one_thread(TF_Graph* graph, TF_Operation* operation);

// Compiles a kind of run, and returns its handle. Only a `watched` one can be cancelled.
// With `on_caller`, its kernels run one by one on the thread that calls tfgo_run.
int64_t tfgo_prepare(TF_Session* session, const TF_Output* feeds, int feed_count,
                     const TF_Output* fetches, int fetch_count, TF_Operation* const* targets,
                     int target_count, bool watched, bool on_caller, TF_Status* status);

// A step is one run. A watched one has an `id` that no other has, and any other has 0.
typedef struct tfgo_step tfgo_step;
tfgo_step* tfgo_new_step(int64_t id);
void tfgo_feed(tfgo_step* step, TF_Tensor* tensor);
void tfgo_run(tfgo_step* step, TF_Session* session, int64_t handle, TF_Tensor** results,
              TF_Status* status);
void tfgo_delete_step(tfgo_step* step);
// May be called at any time. It does nothing to a step that has ended.
void tfgo_cancel(int64_t id);

void tfgo_clear_resources(TF_Session* session, TF_Status* status);

// If the loaded library at `path` is tfplasma's, becomes its host (ops/host.h).
void tfgo_host(const char* path);
void tfgo_sweep_holds(void);

#ifdef __cplusplus
}
#endif

#endif  // TFPLASMA_GO_TF_SHIM_H_
