// What the op library offers the program that loads it. Every call is optional.

#ifndef TFPLASMA_OPS_HOST_H_
#define TFPLASMA_OPS_HOST_H_

#include <stddef.h>
#include <stdint.h>

#define TFPLASMA_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

// Starts the process's private store. It writes a zero-terminated text: the socket's path if it
// returns 0, and otherwise the error. It is called from one of the library's threads.
typedef int (*tfplasma_store_starter)(char* text, size_t capacity);

TFPLASMA_EXPORT void tfplasma_set_private_store_starter(tfplasma_store_starter starter);

// Releases the objects whose last slice has died, or whose upload has finished. The library does so
// every few milliseconds; the process's other clients call this before a request that must see
// those releases.
TFPLASMA_EXPORT void tfplasma_sweep_holds(void);

// Makes the library use its host's GPU engines and page locks. `shared` comes from Gpus::Share, in
// a host that is built from the same sources.
TFPLASMA_EXPORT void tfplasma_adopt_gpus(const void* shared);

// Makes SIGINT cancel the kernels' waits, and then run the program's own handler. That goes on if
// the program installs the same handler again, as a notebook does before each cell.
TFPLASMA_EXPORT void tfplasma_cancel_waits_on_sigint(void);

// Sets a function that a waiting kernel calls after each SIGINT. The wait goes on if it returns 0.
// Null, the default, cancels every time.
TFPLASMA_EXPORT void tfplasma_set_sigint_filter(int (*interrupts)(void));

// Sets a function that gets the kernels' warnings, on any thread. Null, the default, prints them to
// standard error.
TFPLASMA_EXPORT void tfplasma_set_warning_handler(void (*warn)(const char* text));

// A host that ends a run itself calls these from a kernel of that run, with its OpKernelContext.
// After the first, what the step takes is given back when it ends. The numbers of takes and writes
// that cannot be undone are then added to `takes` and `writes`. The second says that the caller
// gets the step's results after all.
TFPLASMA_EXPORT void tfplasma_step_timed_out(void* context, int* takes, int* writes);
TFPLASMA_EXPORT void tfplasma_step_delivered(void* context);

// Returns how many batches the newest iterator of a Loader's dataset has taken, given the dataset's
// `reader` attribute. Unlike the store's count, this one outlasts the store.
TFPLASMA_EXPORT int64_t tfplasma_batches_taken(int64_t reader);

#ifdef __cplusplus
}
#endif

#endif  // TFPLASMA_OPS_HOST_H_
