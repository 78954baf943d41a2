// The mock driver: a libcuda.so.1 on which TensorFlow and our own code find GPUs where there are
// none. This header is how tests steer it and question it.
//
// It behaves as awkwardly as CUDA's documentation allows. Streams run their work late, and in any
// order that their events permit. The host faults on device memory. A call that breaks one of the
// driver's rules fails, and work that runs on memory that has gone loses the device.
//
// It copies and fills memory, and runs the body of our packing kernel. It runs no other kernel, and
// says nothing about speed.

#ifndef TFPLASMA_CC_CUDA_MOCK_CONTROLS_H_
#define TFPLASMA_CC_CUDA_MOCK_CONTROLS_H_

#include <cstdint>

extern "C" {

// Changes a setting. Each starts as the environment variable MOCK_CUDA_<NAME> says, or as below.
//
//   gpus                   2   How many GPUs there are, up to 8.
//   capability             80  Their compute capability, times ten.
//   memory                     The bytes of memory that each has: 4 GiB.
//   registers_read_only    1   Whether they can register memory that is not writable.
//   refuse_registrations   0   Makes every registration fail.
//   refuse_launches        0   Makes every launch fail.
//   skip_other_kernels     0   Launches of TensorFlow's kernels succeed, and do nothing.
//   paused                 0   No work runs.
//   computing              0   Copies within a device do not finish. They stand for a long step.
//   fail_after             -1  This many `calls` succeed, and the next one fails.
//   lost                   0   No work runs, and every call fails, as after a fault on a GPU.
void mock_cuda_set(const char* name, int64_t value);

// Returns how often something has happened since the last reset.
//
//   calls                      Calls that allocate, register or enqueue, and can be made to fail.
//   uploads, downloads         Copies from and to the host. Each also has a sum, as
//   `uploads_bytes`. pageable_copies            Those of them whose host memory is not page-locked.
//   copies_from_registered     Those of them whose host memory was registered, and not allocated.
//   launches                   Launches of the packing kernel.
//   registrations, unregistrations, allocations, frees, module_loads
//                              Calls that may stall the whole device, even if they fail.
//   device_synchronizations, stream_synchronizations, event_synchronizations
int64_t mock_cuda_count(const char* name);

// Returns the first rule of the driver that was broken since the last reset, or "".
const char* mock_cuda_violation();

// Restores the settings, and forgets the counts and the violation.
void mock_cuda_reset();
}

#endif  // TFPLASMA_CC_CUDA_MOCK_CONTROLS_H_
