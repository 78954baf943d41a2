// What the op library offers the program that loads it. Every call is optional.

#ifndef TFPLASMA_OPS_HOST_H_
#define TFPLASMA_OPS_HOST_H_

#include <stddef.h>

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

// Makes SIGINT cancel the kernels' waits, and then run the handler that is installed now.
TFPLASMA_EXPORT void tfplasma_cancel_waits_on_sigint(void);

#ifdef __cplusplus
}
#endif

#endif  // TFPLASMA_OPS_HOST_H_
