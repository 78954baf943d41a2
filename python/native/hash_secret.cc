// Lets a new interpreter hash strings as an existing one does.
//
// Python draws a secret for its hashes as it starts, and the order of every set of strings follows
// from it. PYTHONHASHSEED cannot repeat such a secret. So a Loader starts its fresh interpreter
// with this library in LD_PRELOAD, and the secret in TFPLASMA_HASH_SECRET, as hex. Some builds of
// Python ask for their secret through `getrandom`, and others through `syscall`.
//
// When Python imports this library in the usual way, libc's functions come first and these are
// never called.

#include <dlfcn.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define TFPLASMA_INTERPOSED extern "C" __attribute__((visibility("default")))

namespace {

// Returns false, and does nothing, unless the buffer is Python's secret and we were given one.
bool FillWithGivenSecret(void* buffer, size_t size) {
  const char* const hex = std::getenv("TFPLASMA_HASH_SECRET");
  if (hex == nullptr || std::strlen(hex) != 2 * size) return false;
  if (buffer != dlsym(RTLD_DEFAULT, "_Py_HashSecret")) return false;
  for (size_t i = 0; i < size; ++i) {
    std::sscanf(hex + 2 * i, "%2hhx", static_cast<unsigned char*>(buffer) + i);
  }
  return true;
}

}  // namespace

TFPLASMA_INTERPOSED long syscall(long number, ...) noexcept {
  // A static's guard would itself call this function to wait.
  static long (*libc_syscall)(long, ...) = nullptr;
  if (libc_syscall == nullptr) {
    libc_syscall = reinterpret_cast<decltype(libc_syscall)>(dlsym(RTLD_NEXT, "syscall"));
  }
  long a[6];
  va_list arguments;
  va_start(arguments, number);
  for (long& argument : a) argument = va_arg(arguments, long);
  va_end(arguments);
  if (number == SYS_getrandom && FillWithGivenSecret(reinterpret_cast<void*>(a[0]), a[1])) {
    return a[1];
  }
  return libc_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

TFPLASMA_INTERPOSED ssize_t getrandom(void* buffer, size_t size, unsigned flags) {
  return syscall(SYS_getrandom, buffer, size, flags);
}
