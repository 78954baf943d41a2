#include <dlfcn.h>
#include <stdatomic.h>

#include "_cgo_export.h"
#include "shim.h"

typedef void (*sweeper)(void);
typedef void (*timeout_noter)(void*, int*, int*);
typedef void (*delivery_noter)(void*);
typedef void (*starter_setter)(int (*)(char*, size_t));

static _Atomic(sweeper) sweep;
static _Atomic(timeout_noter) note_timeout;
static _Atomic(delivery_noter) note_delivery;

void tfgo_host(const char* path) {
  void* const library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  if (library == NULL) return;
  const starter_setter set = (starter_setter)dlsym(library, "tfplasma_set_private_store_starter");
  if (set == NULL) return;
  set(tfgoStartPrivateStore);
  sweep = (sweeper)dlsym(library, "tfplasma_sweep_holds");
  note_timeout = (timeout_noter)dlsym(library, "tfplasma_step_timed_out");
  note_delivery = (delivery_noter)dlsym(library, "tfplasma_step_delivered");
}

void tfgo_sweep_holds(void) {
  const sweeper loaded = sweep;
  if (loaded != NULL) loaded();
}

void tfgo_step_timed_out(void* context, int* takes, int* writes) {
  const timeout_noter loaded = note_timeout;
  if (loaded != NULL) loaded(context, takes, writes);
}

void tfgo_step_delivered(void* context) {
  const delivery_noter loaded = note_delivery;
  if (loaded != NULL) loaded(context);
}
