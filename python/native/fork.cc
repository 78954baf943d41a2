#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <string>
#include <thread>

#include "python/native/bindings.h"

namespace tfplasma::python {
namespace {

// A thread that computes for this long is taken to do so for ever.
constexpr std::chrono::seconds kLongestComputation{10};

bool IsRunning(int64_t thread) {
  std::ifstream file("/proc/self/task/" + std::to_string(thread) + "/stat");
  std::string status;
  std::getline(file, status, '\0');
  // The state follows the thread's name, which is in brackets.
  const size_t state = status.rfind(") ") + 2;
  return !status.empty() && (status[state] == 'R' || status[state] == 'D');
}

int ForkWhenIdle(const nb::list& thread_list) {
  const std::vector<int64_t> threads = ToShape(thread_list);
  PyOS_BeforeFork();
  const auto deadline = Wait::Clock::now() + kLongestComputation;
  while (std::any_of(threads.begin(), threads.end(), IsRunning) && Wait::Clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  const pid_t pid = fork();
  const int error = errno;
  pid == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  if (pid < 0) {
    errno = error;
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  return pid;
}

}  // namespace

void BindFork(nb::module_& module) { module.def("fork_when_idle", ForkWhenIdle); }

}  // namespace tfplasma::python
