// What all parts of the mock driver share. One mutex guards all of the mock's state.

#ifndef TFPLASMA_CC_CUDA_MOCK_MACHINE_H_
#define TFPLASMA_CC_CUDA_MOCK_MACHINE_H_

#include <cuda.h>

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

namespace tfplasma::mock {

inline constexpr int kMostGpus = 8;
inline constexpr int kNoGpu = -1;
inline constexpr int kVersion = 12090;

// Holds the mutex for one call of the driver.
class Call {
 public:
  Call();

  // Returns the error that the call must fail with, because the thread has no current context or
  // the device is lost.
  CUresult Check(const char* name) const;
  // Like Check, for the calls that the setting `fail_after` counts.
  CUresult Admit(const char* name) const;
  // Releases the mutex until `done` returns true or the device is lost, and tells which it was.
  CUresult WaitUntil(const std::function<bool()>& done);

  std::unique_lock<std::mutex> lock;
};

// It is signalled when work is enqueued or finishes, and when a setting changes.
std::condition_variable& Changed();

// The caller of each of these holds the mutex. controls.h lists the names.
int64_t& Setting(const std::string& name);
void Count(const std::string& name, int64_t amount = 1);
// Records that a call broke `rule`, and returns `error`.
CUresult Violation(CUresult error, const std::string& rule);
// Records that work broke `rule` as it ran, which loses the device.
void Fault(const std::string& rule);

// Returns the GPU whose context is current on this thread, or kNoGpu.
int CurrentGpu();

}  // namespace tfplasma::mock

#define MOCK_RETURN_IF_ERROR(expression)                                  \
  do {                                                                    \
    if (const CUresult failure = (expression); failure != CUDA_SUCCESS) { \
      return failure;                                                     \
    }                                                                     \
  } while (false)

#endif  // TFPLASMA_CC_CUDA_MOCK_MACHINE_H_
