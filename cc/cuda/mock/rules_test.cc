// The mock notices each mistake that the other tests rely on it to notice.

#include <cuda.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "cc/cuda/mock/controls.h"

namespace {

constexpr size_t kPage = 4096;

class MockTest : public testing::Test {
 protected:
  MockTest() {
    mock_cuda_reset();
    Select(0);
    cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING);
    cuMemAlloc(&device_, 2 * kPage);
  }
  ~MockTest() override { cuMemFree(device_); }

  static void Select(int gpu) {
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, gpu);
    cuCtxSetCurrent(context);
  }

  static char* Pages(int protection = PROT_READ | PROT_WRITE) {
    return static_cast<char*>(
        mmap(nullptr, 2 * kPage, protection, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  }

  CUstream stream_;
  CUdeviceptr device_;
};

TEST_F(MockTest, TheHostFaultsOnDeviceMemory) {
  EXPECT_DEATH(*reinterpret_cast<volatile char*>(device_) = 1, "");
}

TEST_F(MockTest, RegistrationKeepsTheDriversRules) {
  char *const read_only = Pages(PROT_READ), *const host = Pages();
  EXPECT_EQ(cuMemHostRegister(read_only, kPage, 0), CUDA_ERROR_INVALID_VALUE);
  ASSERT_EQ(cuMemHostRegister(read_only, kPage, CU_MEMHOSTREGISTER_READ_ONLY), CUDA_SUCCESS);
  EXPECT_EQ(cuMemcpyDtoHAsync(read_only, device_, 1, stream_), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemHostUnregister(host), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  ASSERT_EQ(cuMemHostRegister(host, kPage, 0), CUDA_SUCCESS);
  EXPECT_EQ(cuMemHostRegister(host, 2 * kPage, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_EQ(cuMemcpyHtoDAsync(device_, host, kPage + 1, stream_), CUDA_ERROR_INVALID_VALUE);
  mock_cuda_set("registers_read_only", 0);
  EXPECT_EQ(cuMemHostRegister(Pages(), 1, CU_MEMHOSTREGISTER_READ_ONLY), CUDA_ERROR_NOT_SUPPORTED);
}

TEST_F(MockTest, ACopyReadsPageLockedMemoryLateAndPageableMemoryAtOnce) {
  char* const host = Pages();
  cuMemHostRegister(host, kPage, 0);
  mock_cuda_set("paused", 1);
  cuMemcpyHtoDAsync(device_, host, 1, stream_);
  cuMemcpyHtoDAsync(device_ + 1, host + kPage, 1, stream_);
  host[0] = host[kPage] = 7;
  mock_cuda_set("paused", 0);
  char arrived[2];
  cuMemcpyDtoHAsync(arrived, device_, 2, stream_);
  EXPECT_EQ(arrived[0], 7);
  EXPECT_EQ(arrived[1], 0);
  EXPECT_EQ(mock_cuda_count("pageable_copies"), 2);
}

TEST_F(MockTest, UnregisteringBeforeACopyHasRunLosesTheDevice) {
  char* const host = Pages();
  cuMemHostRegister(host, kPage, 0);
  mock_cuda_set("paused", 1);
  cuMemcpyHtoDAsync(device_, host, 1, stream_);
  cuMemHostUnregister(host);
  mock_cuda_set("paused", 0);
  EXPECT_EQ(cuStreamSynchronize(stream_), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_STRNE(mock_cuda_violation(), "");
}

TEST_F(MockTest, EachGpuHasItsOwnMemoryStreamsAndPageLocks) {
  char* const host = Pages();
  cuMemHostRegister(host, kPage, 0);
  Select(1);
  CUstream stream;
  CUevent event;
  CUdeviceptr memory;
  cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
  cuEventCreate(&event, 0);
  EXPECT_EQ(cuEventRecord(event, stream_), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuMemcpyHtoDAsync(device_, host, 1, stream), CUDA_ERROR_INVALID_VALUE);
  mock_cuda_set("memory", kPage);
  ASSERT_EQ(cuMemAlloc(&memory, kPage), CUDA_SUCCESS);
  cuMemcpyDtoHAsync(host, memory, 1, stream);
  EXPECT_EQ(mock_cuda_count("pageable_copies"), 1);
  EXPECT_EQ(cuMemAlloc(&memory, 1), CUDA_ERROR_OUT_OF_MEMORY);
  cuCtxSetCurrent(nullptr);
  EXPECT_EQ(cuEventCreate(&event, 0), CUDA_ERROR_INVALID_CONTEXT);
}

}  // namespace
