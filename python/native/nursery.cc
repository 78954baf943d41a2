#include <algorithm>
#include <cstring>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "python/native/arrays.h"
#include "python/native/bindings.h"

namespace tfplasma::python {
namespace {

// This is NumPy's PyDataMem_Handler, which is the same in versions 1 and 2.
struct MemoryHandler {
  char name[127];
  uint8_t version;
  void* context;
  void* (*allocate)(void* context, size_t size);
  void* (*allocate_zeros)(void* context, size_t count, size_t item_size);
  void* (*reallocate)(void* context, void* memory, size_t size);
  void (*release)(void* context, void* memory, size_t size);
};
constexpr int kSetHandlerIndex = 304, kGetHandlerIndex = 305;
constexpr char kHandlerCapsule[] = "mem_handler";

// A smaller array costs less to copy than to place.
constexpr size_t kSmallestPlaced = 256 << 10;

// Stands between NumPy and its own allocator. An allocation's turn is the number of those of the
// same size before it in the batch. A cot is memory that is set aside for one size and turn.
class Nursery {
 public:
  const MemoryHandler* usual = nullptr;

  // Starts a batch, and forgets the cots that no array lies in.
  void Begin() {
    const std::lock_guard lock(mutex_);
    const auto is_empty = [](const Cot& cot) { return !cot.is_in_use; };
    cots_.erase(std::remove_if(cots_.begin(), cots_.end(), is_empty), cots_.end());
    turns_by_size_.clear();
    turns_by_address_.clear();
  }

  void AddCot(void* memory, size_t size, int64_t turn) {
    const std::lock_guard lock(mutex_);
    cots_.push_back({memory, size, turn});
  }

  // Lends no more cots, and returns whether an array still lies in one.
  bool End() {
    const std::lock_guard lock(mutex_);
    for (Cot& cot : cots_) cot.turn = kNoTurn;
    return std::any_of(cots_.begin(), cots_.end(), [](const Cot& cot) { return cot.is_in_use; });
  }

  int64_t TurnOf(void* memory) {
    const std::lock_guard lock(mutex_);
    const auto found = turns_by_address_.find(memory);
    return found == turns_by_address_.end() ? kNoTurn : found->second;
  }

  void* Allocate(size_t size, bool zeroed) {
    if (size < kSmallestPlaced) return AllocateAsUsual(size, zeroed);
    std::unique_lock lock(mutex_);
    const int64_t turn = turns_by_size_[size]++;
    const auto fits = [&](const Cot& cot) { return cot.size == size && cot.turn == turn; };
    void* memory;
    if (const auto cot = std::find_if(cots_.begin(), cots_.end(), fits); cot != cots_.end()) {
      cot->is_in_use = true;
      memory = zeroed ? std::memset(cot->memory, 0, size) : cot->memory;
    } else {
      lock.unlock();  // NumPy may release the GIL and wait for it.
      memory = AllocateAsUsual(size, zeroed);
      lock.lock();
    }
    turns_by_address_[memory] = turn;
    return memory;
  }

  void* Reallocate(void* memory, size_t size) {
    const size_t cot_size = SizeOfCot(memory, false);
    if (cot_size == 0) return usual->reallocate(usual->context, memory, size);
    void* const moved = AllocateAsUsual(size, false);
    if (moved != nullptr) {
      std::memcpy(moved, memory, std::min(size, cot_size));
      SizeOfCot(memory, true);
    }
    return moved;
  }

  void Release(void* memory, size_t size) {
    if (SizeOfCot(memory, true) == 0) usual->release(usual->context, memory, size);
  }

 private:
  static constexpr int64_t kNoTurn = -1;

  struct Cot {
    void* memory;
    size_t size;
    int64_t turn;
    bool is_in_use = false;
  };

  void* AllocateAsUsual(size_t size, bool zeroed) const {
    return zeroed ? usual->allocate_zeros(usual->context, size, 1)
                  : usual->allocate(usual->context, size);
  }

  // Returns 0 if the memory is no cot's.
  size_t SizeOfCot(void* memory, bool vacates) {
    const std::lock_guard lock(mutex_);
    for (Cot& cot : cots_) {
      if (cot.memory == memory && cot.is_in_use) {
        cot.is_in_use = !vacates;
        return cot.size;
      }
    }
    return 0;
  }

  std::mutex mutex_;
  std::vector<Cot> cots_;
  std::unordered_map<size_t, int64_t> turns_by_size_;
  std::unordered_map<void*, int64_t> turns_by_address_;
};

// It is never destroyed, because arrays may outlive the program's static objects.
Nursery& TheNursery() {
  static Nursery& nursery = *new Nursery;
  return nursery;
}

MemoryHandler nursery_handler = {
    "tfplasma",
    1,
    nullptr,
    [](void*, size_t size) { return TheNursery().Allocate(size, false); },
    [](void*, size_t count, size_t item_size) {
      return TheNursery().Allocate(count * item_size, true);
    },
    [](void*, void* memory, size_t size) { return TheNursery().Reallocate(memory, size); },
    [](void*, void* memory, size_t size) { TheNursery().Release(memory, size); },
};

// Makes the nursery NumPy's allocator in this thread.
void OpenNursery() {
  void** const numpy = NumPyFunctions();
  // The reference is kept, so that the allocator before ours stays alive.
  PyObject* const before = reinterpret_cast<PyObject* (*)()>(numpy[kGetHandlerIndex])();
  void* const handler = before == nullptr ? nullptr : PyCapsule_GetPointer(before, kHandlerCapsule);
  if (handler == nullptr) throw nb::python_error();
  if (handler == &nursery_handler) return;
  TheNursery().usual = static_cast<const MemoryHandler*>(handler);
  const nb::capsule ours(&nursery_handler, kHandlerCapsule);
  const auto set_handler = reinterpret_cast<PyObject* (*)(PyObject*)>(numpy[kSetHandlerIndex]);
  if (!nb::steal(set_handler(ours.ptr())).is_valid()) throw nb::python_error();
}

void* MemoryOf(nb::handle array) {
  if (!IsPlainArray(array)) throw nb::type_error("it is not an array");
  return DataOf(array);
}

// Starts a batch. Each array's memory is lent at its turn, unless that is negative. The caller
// keeps the memory alive until `nursery_end` says that it is not in use.
void BeginInNursery(const nb::list& arrays, const nb::list& turns) {
  TheNursery().Begin();
  for (size_t i = 0; i < arrays.size(); ++i) {
    const nb::object array = arrays[i];
    void* const memory = MemoryOf(array);
    TheNursery().AddCot(memory, ByteSizeOf(array), nb::cast<int64_t>(turns[i]));
  }
}

}  // namespace

void BindNursery(nb::module_& module) {
  module.attr("SMALLEST_PLACED") = kSmallestPlaced;
  module.def("nursery_open", OpenNursery);
  module.def("nursery_begin", BeginInNursery);
  module.def("nursery_end", [] { return TheNursery().End(); });
  module.def("nursery_turn", [](nb::handle array) { return TheNursery().TurnOf(MemoryOf(array)); });
  module.def("address_of",
             [](nb::handle array) { return reinterpret_cast<uintptr_t>(MemoryOf(array)); });
}

}  // namespace tfplasma::python
