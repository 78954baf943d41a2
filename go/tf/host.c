#include <dlfcn.h>
#include <stdatomic.h>

#include "_cgo_export.h"
#include "shim.h"

typedef void (*sweeper)(void);
typedef void (*starter_setter)(int (*)(char*, size_t));

static _Atomic(sweeper) sweep;

void tfgo_host(const char* path) {
  void* const library = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
  if (library == NULL) return;
  const starter_setter set = (starter_setter)dlsym(library, "tfplasma_set_private_store_starter");
  if (set == NULL) return;
  set(tfgoStartPrivateStore);
  sweep = (sweeper)dlsym(library, "tfplasma_sweep_holds");
}

void tfgo_sweep_holds(void) {
  const sweeper loaded = sweep;
  if (loaded != NULL) loaded();
}
