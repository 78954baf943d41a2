// Adds what TensorFlow's C API lacks: tensor functions that report bad input instead of aborting,
// the cancelling of a single run, and the calls between Go and tfplasma's op library.
// A function that takes a `status` reports its failure there.

#ifndef TFPLASMA_GO_TF_SHIM_H_
#define TFPLASMA_GO_TF_SHIM_H_

#include <stdbool.h>
#include <stdlib.h>

#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

// Returns a new tensor, or null on failure. If `data` is not null, the tensor borrows those `size`
// bytes, which must be 64-byte aligned. Otherwise it allocates, and only strings are initialized.
TF_Tensor* tfgo_new_tensor(TF_DataType dtype, const int64_t* dims, int rank, void* data,
                           size_t size, TF_Status* status);
// Gives `tensor` another shape. It fails if the number of elements differs.
void tfgo_reshape(TF_Tensor* tensor, const int64_t* dims, int rank, TF_Status* status);
// Writes `tensor` to `proto` as a TensorProto. It fails from 2 GiB on, which cannot be parsed.
void tfgo_serialize(TF_Tensor* tensor, TF_Buffer* proto, TF_Status* status);
// Returns another tensor that uses the same memory.
TF_Tensor* tfgo_share(TF_Tensor* tensor);
// Whether another tensor, or a slice of one, uses this tensor's memory.
bool tfgo_is_shared(TF_Tensor* tensor);

// Whether `status` is a failure that one of tfplasma's ops got from its store.
bool tfgo_is_from_store(TF_Status* status);

// Frees the description of an operation that will not be finished.
void tfgo_abandon(TF_OperationDescription* description);

// Returns how many inputs read `output`. If they fit in `capacity`, it also writes them to
// `inputs`, oldest first. Unlike the C API's function, it is safe while operations are being added.
int tfgo_consumers(TF_Graph* graph, TF_Output output, TF_Input* inputs, int capacity);

// Whether `operation` and all that it depends on can run on one thread, in any order that the graph
// allows: no kernel among them blocks its thread until another has run.
bool tfgo_fits_one_thread(TF_Graph* graph, TF_Operation* operation);

// Whether some kernel of the graph overwrites its input, even if other tensors share that.
bool tfgo_writes_to_inputs(TF_Graph* graph);
// Whether to run `operation`, and all that it depends on, may change something that lasts.
bool tfgo_has_effects(TF_Graph* graph, TF_Operation* operation);

// Compiles a set of feeds, fetches and targets, and returns a handle for tfgo_run. Its runs can be
// cancelled only if it is `watched` (see watch.h). With `on_caller`, its kernels run one by one on
// the thread that calls tfgo_run.
int64_t tfgo_prepare(TF_Session* session, const TF_Output* feeds, int feed_count,
                     const TF_Output* fetches, int fetch_count, TF_Operation* const* targets,
                     int target_count, bool watched, bool on_caller, TF_Status* status);

// A step is one run. A watched step has an `id` that no other has, and any other step has 0.
typedef struct tfgo_step tfgo_step;
tfgo_step* tfgo_new_step(int64_t id);
// Adds the step's next feed, or a copy of it, in the order that tfgo_prepare was given.
void tfgo_feed(tfgo_step* step, TF_Tensor* tensor, bool copy);
// Runs the step, and writes a new tensor to `results` for each fetch.
void tfgo_run(tfgo_step* step, TF_Session* session, int64_t handle, TF_Tensor** results,
              TF_Status* status);
// Like tfgo_run, for one part of the partial run that TF_SessionPRunSetup gave this `handle`.
// `feeds` has the output that each of the step's feeds replaces.
void tfgo_run_part(tfgo_step* step, TF_Session* session, const char* handle, const TF_Output* feeds,
                   const TF_Output* fetches, int fetch_count, TF_Tensor** results,
                   TF_Status* status);
void tfgo_delete_step(tfgo_step* step);
// Cancels the step with this id. It may be called at any time, and ignores a step that has ended.
void tfgo_cancel(int64_t id);
// Says that no one will wait for a cancelled step. Returns false if its results are about to come.
bool tfgo_abandon_step(int64_t id);
// Says how many takes and writes of a cancelled step could not be undone, once it has run.
void tfgo_losses(int64_t id, int* takes, int* writes);

// Frees the variables, queues and other resources on all of a local session's devices.
void tfgo_clear_resources(TF_Session* session, TF_Status* status);

// If the loaded library at `path` is tfplasma's, lets it start this process's private store through
// Go (see ops/host.h).
void tfgo_host(const char* path);
// These call the op library's functions of the same names, if it is loaded.
void tfgo_sweep_holds(void);
void tfgo_step_timed_out(void* context, int* takes, int* writes);
void tfgo_step_delivered(void* context);

#ifdef __cplusplus
}
#endif

#endif  // TFPLASMA_GO_TF_SHIM_H_
