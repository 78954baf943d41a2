#include "cc/cuda/mock/machine.h"

#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "cc/cuda/mock/controls.h"

namespace tfplasma::mock {
namespace {

using Numbers = std::map<std::string, int64_t>;

Numbers InitialSettings() {
  Numbers settings = {{"gpus", 2},
                      {"capability", 80},
                      {"memory", int64_t{4} << 30},
                      {"registers_read_only", 1},
                      {"refuse_registrations", 0},
                      {"refuse_launches", 0},
                      {"skip_other_kernels", 0},
                      {"paused", 0},
                      {"computing", 0},
                      {"fail_after", -1},
                      {"lost", 0}};
  for (auto& [name, value] : settings) {
    std::string variable = "MOCK_CUDA_";
    for (const char letter : name) variable += std::toupper(letter);
    if (const char* text = std::getenv(variable.c_str())) value = std::stoll(text);
  }
  return settings;
}

Numbers ZeroCounts() {
  Numbers counts;
  for (const char* name :
       {"calls", "uploads", "uploads_bytes", "downloads", "downloads_bytes", "pageable_copies",
        "copies_from_registered", "launches", "registrations", "unregistrations", "allocations",
        "frees", "module_loads", "device_synchronizations", "stream_synchronizations",
        "event_synchronizations"}) {
    counts[name] = 0;
  }
  return counts;
}

struct Machine {
  std::mutex mutex;
  std::condition_variable changed;
  Numbers settings = InitialSettings();
  Numbers counts = ZeroCounts();
  std::string violation;
};

// Like all of the mock's state it is never destroyed, because threads call until the process ends.
Machine& machine = *new Machine;

// A test that misspells a name must not pass.
int64_t& Named(Numbers& numbers, const std::string& name) {
  const auto found = numbers.find(name);
  if (found != numbers.end()) return found->second;
  std::fprintf(stderr, "mock CUDA: nothing is named %s\n", name.c_str());
  std::abort();
}

}  // namespace

Call::Call() : lock(machine.mutex) {}

CUresult Call::Check(const char* name) const {
  if (CurrentGpu() == kNoGpu) {
    return Violation(CUDA_ERROR_INVALID_CONTEXT, std::string(name) + " needs a current context");
  }
  return Setting("lost") ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult Call::Admit(const char* name) const {
  MOCK_RETURN_IF_ERROR(Check(name));
  Count("calls");
  int64_t& left = Setting("fail_after");
  return left >= 0 && left-- == 0 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult Call::WaitUntil(const std::function<bool()>& done) {
  machine.changed.wait(lock, [&] { return Setting("lost") || done(); });
  return Setting("lost") ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

std::condition_variable& Changed() { return machine.changed; }

int64_t& Setting(const std::string& name) { return Named(machine.settings, name); }

void Count(const std::string& name, int64_t amount) { Named(machine.counts, name) += amount; }

CUresult Violation(CUresult error, const std::string& rule) {
  std::fprintf(stderr, "mock CUDA: %s\n", rule.c_str());
  if (machine.violation.empty()) machine.violation = rule;
  return error;
}

void Fault(const std::string& rule) {
  Violation(CUDA_ERROR_ILLEGAL_ADDRESS, rule);
  Setting("lost") = 1;
}

extern "C" {

void mock_cuda_set(const char* name, int64_t value) {
  const Call call;
  Setting(name) = value;
  machine.changed.notify_all();
}

int64_t mock_cuda_count(const char* name) {
  const Call call;
  return Named(machine.counts, name);
}

const char* mock_cuda_violation() {
  const Call call;
  return machine.violation.empty() ? "" : machine.violation.c_str();
}

void mock_cuda_reset() {
  const Call call;
  machine.settings = InitialSettings();
  machine.counts = ZeroCounts();
  machine.violation.clear();
  machine.changed.notify_all();
}
}

}  // namespace tfplasma::mock
