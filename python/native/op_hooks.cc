// These hooks are in C++ because a kernel may call them on Python's main thread. A hook written in
// Python would run the pending signal handlers there, and swallow their KeyboardInterrupt.

#include <csignal>

#include "python/native/bindings.h"

namespace tfplasma::python {
namespace {

// These are `getsignal` and `default_int_handler` from the module `_signal`. They are written in C,
// so calling them runs no signal handlers.
nb::handle get_signal_handler, default_sigint_handler;

void WarnHook(const char* text) {
  const nb::gil_scoped_acquire gil;
  if (Warn(text)) return;
  if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
    PyErr_Clear();
    PyErr_SetInterrupt();
  } else {
    PyErr_WriteUnraisable(nullptr);  // A filter has made the warning an error.
  }
}

int SigintInterruptsHook() {
  const nb::gil_scoped_acquire gil;
  return get_signal_handler(SIGINT).is(default_sigint_handler);
}

}  // namespace

void BindOpHooks(nb::module_& module) {
  const nb::module_ signals = nb::module_::import_("_signal");
  get_signal_handler = nb::object(signals.attr("getsignal")).release();
  default_sigint_handler = nb::object(signals.attr("default_int_handler")).release();
  module.attr("WARN_HOOK") = reinterpret_cast<uintptr_t>(WarnHook);
  module.attr("SIGINT_INTERRUPTS_HOOK") = reinterpret_cast<uintptr_t>(SigintInterruptsHook);
}

}  // namespace tfplasma::python
