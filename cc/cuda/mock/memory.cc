#include "cc/cuda/mock/memory.h"

#include <sys/mman.h>

#include <cstring>
#include <map>

namespace tfplasma::mock {
namespace {

constexpr size_t kPage = 4096;
constexpr size_t kGranule = 2 << 20;  // The unit of the calls for virtual memory.

// A GPU's memory, before it has addresses.
struct Physical {
  int gpu;
  size_t size;
};

// A device address is that of a mapping with no access, so the host faults on it. The bytes are in
// the second half of the same mapping.
struct Reservation {
  size_t size;
};

struct PageLock {
  size_t size;
  int gpu;  // It is kNoGpu if the lock is portable, and so counts for every GPU.
  HostRange range;
};

auto& reservations = *new std::map<uintptr_t, Reservation>;
auto& mapped = *new std::map<uintptr_t, Physical>;
auto& physicals = *new std::map<CUmemGenericAllocationHandle, Physical>;
auto& page_locks = *new std::map<uintptr_t, PageLock>;
uint64_t last_serial = 0;
size_t bytes_in_use[kMostGpus];

// Returns the last entry that overlaps the range, or the end.
template <typename Ranges>
auto Overlapping(Ranges& ranges, uintptr_t start, size_t size) {
  auto range = ranges.lower_bound(start + size);
  if (range == ranges.begin()) return ranges.end();
  --range;
  return range->first + range->second.size > start ? range : ranges.end();
}

char* MapAnonymous(size_t size, int protection) {
  void* const memory =
      mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<char*>(memory);
}

CUresult Reserve(CUdeviceptr& address, size_t size) {
  size += -size % kPage;
  char* const memory = MapAnonymous(2 * size, PROT_NONE);
  if (memory == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  mprotect(memory + size, size, PROT_READ | PROT_WRITE);
  address = reinterpret_cast<CUdeviceptr>(memory);
  reservations[address] = {size};
  return CUDA_SUCCESS;
}

CUresult Unreserve(CUdeviceptr address) {
  const auto found = reservations.find(address);
  if (found == reservations.end()) {
    return Violation(CUDA_ERROR_INVALID_VALUE, "device memory is freed that was not allocated");
  }
  munmap(reinterpret_cast<void*>(address), 2 * found->second.size);
  reservations.erase(found);
  return CUDA_SUCCESS;
}

CUresult Charge(const Physical& physical) {
  Count("allocations");
  if (bytes_in_use[physical.gpu] + physical.size > static_cast<size_t>(Setting("memory"))) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  bytes_in_use[physical.gpu] += physical.size;
  return CUDA_SUCCESS;
}

template <typename Physicals>
CUresult Refund(Physicals& from, uint64_t key) {
  Count("frees");
  const auto found = from.find(key);
  if (found == from.end()) return Violation(CUDA_ERROR_INVALID_VALUE, "memory is freed twice");
  bytes_in_use[found->second.gpu] -= found->second.size;
  from.erase(found);
  return CUDA_SUCCESS;
}

void AddPageLock(void* memory, size_t size, bool portable, HostRange::Kind kind, bool writable) {
  page_locks[reinterpret_cast<uintptr_t>(memory)] = {
      size, portable ? kNoGpu : CurrentGpu(), {kind, writable, ++last_serial}};
}

// Returns the size of the page lock that it has removed, or 0 if there is none of that kind.
size_t RemovePageLock(void* memory, HostRange::Kind kind) {
  const auto found = page_locks.find(reinterpret_cast<uintptr_t>(memory));
  if (found == page_locks.end() || found->second.range.kind != kind) return 0;
  return page_locks.extract(found).mapped().size;
}

}  // namespace

char* DeviceBytes(CUdeviceptr address, size_t size, int gpu) {
  const auto memory = Overlapping(mapped, address, size);
  if (memory == mapped.end() || address < memory->first ||
      address + size > memory->first + memory->second.size ||
      (gpu != kNoGpu && gpu != memory->second.gpu)) {
    return nullptr;
  }
  return reinterpret_cast<char*>(address + Overlapping(reservations, address, 1)->second.size);
}

HostRange DescribeHost(const void* address, size_t size, int gpu) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  const auto found = Overlapping(page_locks, start, size);
  if (found == page_locks.end()) return {HostRange::kPageable, true, 0};
  const auto& [first, lock] = *found;
  if (lock.gpu != kNoGpu && lock.gpu != gpu) return {HostRange::kPageable, true, 0};
  if (start < first || start + size > first + lock.size) return {HostRange::kPartlyLocked, true, 0};
  return lock.range;
}

extern "C" {

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  const Call call;
  *bytes = Setting("memory");
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Check(__func__));
  *total = Setting("memory");
  *free = *total - std::min(*total, bytes_in_use[CurrentGpu()]);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  if (size == 0) return Violation(CUDA_ERROR_INVALID_VALUE, "an allocation has no bytes");
  const Physical physical{CurrentGpu(), size};
  MOCK_RETURN_IF_ERROR(Charge(physical));
  MOCK_RETURN_IF_ERROR(Reserve(*address, size));
  mapped[*address] = physical;
  std::memset(DeviceBytes(*address, size, kNoGpu), 0xAB, size);  // CUDA does not clear it.
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  const Call call;
  MOCK_RETURN_IF_ERROR(Refund(mapped, address));
  return Unreserve(address);
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const Call call;
  const auto memory = Overlapping(mapped, address, 1);
  if (memory == mapped.end()) return CUDA_ERROR_INVALID_VALUE;
  if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return CUDA_ERROR_NOT_SUPPORTED;
  *static_cast<int*>(value) = memory->second.gpu;
  return CUDA_SUCCESS;
}

// TensorFlow allocates with the next eight calls.

CUresult cuMemGetAllocationGranularity(size_t* granule, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  *granule = kGranule;
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long) {
  const Call call;
  const Physical physical{properties->location.id, size};
  MOCK_RETURN_IF_ERROR(Charge(physical));
  physicals[*handle = ++last_serial] = physical;
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  const Call call;
  return Refund(physicals, handle);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr,
                             unsigned long long) {
  const Call call;
  return Reserve(*address, size);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t) {
  const Call call;
  return Unreserve(address);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  const Call call;
  if (physicals.count(handle) == 0) return CUDA_ERROR_INVALID_VALUE;
  mapped[address] = {physicals[handle].gpu, size};
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t) {
  const Call call;
  return mapped.erase(address) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t size, unsigned flags) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  Count("allocations");
  *memory = MapAnonymous(size, PROT_READ | PROT_WRITE);
  if (*memory == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
  AddPageLock(*memory, size, flags & CU_MEMHOSTALLOC_PORTABLE, HostRange::kAllocated, true);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  const Call call;
  Count("frees");
  const size_t size = RemovePageLock(memory, HostRange::kAllocated);
  if (size == 0) return Violation(CUDA_ERROR_INVALID_VALUE, "page-locked memory is freed twice");
  munmap(memory, size);
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void* memory, size_t size, unsigned flags) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  Count("registrations");
  if (Setting("refuse_registrations")) return CUDA_ERROR_OPERATING_SYSTEM;
  const auto start = reinterpret_cast<uintptr_t>(memory);
  const bool writable = (flags & CU_MEMHOSTREGISTER_READ_ONLY) == 0;
  if (!writable && !Setting("registers_read_only")) {
    return Violation(CUDA_ERROR_NOT_SUPPORTED, "this GPU cannot register read-only memory");
  }
  if (Overlapping(page_locks, start, size) != page_locks.end()) {
    return Violation(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "memory is registered twice");
  }
  // The driver faults the pages in, with the access that it asks for.
  if (size == 0 || madvise(static_cast<char*>(memory) - start % kPage, size + start % kPage,
                           writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) != 0) {
    return Violation(CUDA_ERROR_INVALID_VALUE, "registered memory is not mapped with that access");
  }
  AddPageLock(memory, size, flags & CU_MEMHOSTREGISTER_PORTABLE, HostRange::kRegistered, writable);
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* memory) {
  const Call call;
  Count("unregistrations");
  if (RemovePageLock(memory, HostRange::kRegistered) == 0) {
    return Violation(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "memory is unregistered twice");
  }
  if (msync(static_cast<char*>(memory) - reinterpret_cast<uintptr_t>(memory) % kPage, 1,
            MS_ASYNC) != 0) {
    return Violation(CUDA_ERROR_INVALID_VALUE, "memory was unmapped while it was registered");
  }
  return CUDA_SUCCESS;
}
}

}  // namespace tfplasma::mock
