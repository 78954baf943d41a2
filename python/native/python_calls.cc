#include "python/native/python_calls.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace tfplasma::python {
namespace {

std::atomic<void (*)()> request_hook{nullptr};

// While the interpreter exits, it ends any daemon thread that asks for the GIL by unwinding its
// stack. In C++ code that would abort the process, so such a thread sleeps here until the process
// is gone.
void TakeGil(PyThreadState* thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    for (;;) pause();
  }
}

// The answer is kept, because two system calls are a large part of a hand-off.
bool IsMainThread() {
  static thread_local bool is_main = syscall(SYS_gettid) == getpid();
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { is_main = true; });
  return is_main;
}

}  // namespace

void Check(const Status& status) {
  if (status.ok()) return;
  const nb::object from_status = nb::module_::import_("tfplasma._errors").attr("from_status");
  const nb::object error = from_status(static_cast<int>(status.code()), ToBytes(status.message()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

bool Warn(std::string_view text) {
  try {
    nb::module_::import_("tfplasma._errors").attr("warn")(ToBytes(text));
    return true;
  } catch (nb::python_error& error) {
    error.restore();
    return false;
  }
}

void SetRequestHook(void (*hook)()) { request_hook = hook; }

ReleasedGil::ReleasedGil(int64_t timeout_ms)
    : thread_(PyEval_SaveThread()), wait_(Wait::Milliseconds(timeout_ms)) {
  wait_.interrupted = [this] { return SignalHandlerRaised(); };
  wait_.warn = [this](std::string_view text) {
    if (raised_) return;
    TakeGil(thread_);
    raised_ = !Warn(text);
    PyEval_SaveThread();
  };
  if (const auto hook = request_hook.load()) hook();
}

ReleasedGil::~ReleasedGil() { TakeGil(thread_); }

bool ReleasedGil::SignalHandlerRaised() {
  // Python runs signal handlers only on the main thread.
  if (IsMainThread() && !raised_) {
    TakeGil(thread_);
    raised_ = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
  }
  return raised_;
}

}  // namespace tfplasma::python
