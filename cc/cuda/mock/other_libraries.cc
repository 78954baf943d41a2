// What the frameworks ask of NVIDIA's other libraries before they will use a GPU. The mock is
// installed under those libraries' names too.

#include <cstdio>

namespace tfplasma::mock {

extern "C" {

// NVML, whose calls return 0 for success.

int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
const char* nvmlErrorString(int) { return "the mock driver cannot do this"; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  std::snprintf(text, size, "575.0.0");
  return 0;
}

// cuDNN. The property is a part of its version, of which 0 is the major one.

int cudnnGetProperty(int property, int* value) {
  *value = property == 0 ? 9 : 99;
  return 0;
}

// XLA compiles nothing until it has a handle.
int cudnnCreate(void**) { return 0; }
int cudnnDestroy(void*) { return 0; }

// PyTorch refers to these parts of NVSHMEM as it loads, and never uses them.

char nvshmemi_device_only_state, nvshmemi_get_mem_handle, nvshmem_init;
}

}  // namespace tfplasma::mock
