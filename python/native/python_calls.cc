#include "python/native/python_calls.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace tfplasma::python {
namespace {

std::atomic<void (*)()> request_hook{nullptr};

// While the interpreter exits, it ends a daemon thread that asks for the GIL by unwinding it, which
// C++ turns into an abort. Such a thread sleeps here until the process is gone.
void TakeGil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace

void Check(const Status& status) {
  if (status.ok()) return;
  const nb::object from_status = nb::module_::import_("tfplasma._errors").attr("from_status");
  const nb::object error = from_status(static_cast<int>(status.code()), ToBytes(status.message()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void SetRequestHook(void (*hook)()) { request_hook = hook; }

ReleasedGil::ReleasedGil(int64_t timeout_ms)
    : thread_(PyEval_SaveThread()), wait_(Wait::Milliseconds(timeout_ms)) {
  wait_.interrupted = [this] { return SignalHandlerRaised(); };
  if (const auto hook = request_hook.load()) hook();
}

ReleasedGil::~ReleasedGil() { TakeGil(thread_); }

bool ReleasedGil::SignalHandlerRaised() {
  const bool main_thread = syscall(SYS_gettid) == getpid();  // Only it runs handlers.
  if (main_thread && !raised_) {
    TakeGil(thread_);
    raised_ = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
  }
  return raised_;
}

}  // namespace tfplasma::python
