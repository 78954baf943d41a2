#include "ops/shared_object.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "ops/accelerator.h"
#include "ops/host.h"
#include "tensorflow/core/framework/allocation_description.pb.h"

namespace tfplasma {
namespace {

using tensorflow::TensorBuffer;

class BorrowedBuffer : public TensorBuffer {
 public:
  explicit BorrowedBuffer(std::string_view bytes)
      : TensorBuffer(const_cast<char*>(bytes.data())), size_(bytes.size()) {}

  size_t size() const final { return size_; }
  bool OwnsMemory() const final { return false; }
  bool GetAllocatedBytes(size_t*) const final { return false; }
  void FillAllocationDescription(tensorflow::AllocationDescription* description) const final {
    description->set_requested_bytes(size_);
    description->set_allocator_name("tfplasma");
  }

 private:
  const size_t size_;
};

class RootBuffer final : public BorrowedBuffer {
 public:
  explicit RootBuffer(std::shared_ptr<const Buffer> hold)
      : BorrowedBuffer(hold->data()), hold_(std::move(hold)) {}
  TensorBuffer* root_buffer() override { return this; }

 private:
  const std::shared_ptr<const Buffer> hold_;
};

class ViewBuffer final : public BorrowedBuffer {
 public:
  ViewBuffer(std::shared_ptr<TensorBuffer> root, std::string_view bytes)
      : BorrowedBuffer(bytes), root_(std::move(root)) {}
  TensorBuffer* root_buffer() override { return root_.get(); }

 private:
  const std::shared_ptr<TensorBuffer> root_;
};

// With no view left, nothing can take a new reference on a root whose count is one.
bool ReleaseIfUnused(TensorBuffer* root) { return root->RefCountIsOne() && root->Unref(); }

class ParkedRoots {
 public:
  void Park(TensorBuffer* root) {
    const std::lock_guard lock(mutex_);
    roots_.push_back(root);
    if (roots_.size() == 1) parked_.notify_one();
    try {
      if (!sweeper_started_) std::thread([this] { SweepForever(); }).detach();
      sweeper_started_ = true;
    } catch (const std::system_error&) {
      // Out of threads: requests still sweep, and the next Park tries again.
    }
  }

  // Releases happen under the lock, so none is still on its way when this returns.
  void Sweep() {
    const std::lock_guard lock(mutex_);
    roots_.erase(std::remove_if(roots_.begin(), roots_.end(), ReleaseIfUnused), roots_.end());
  }

 private:
  void SweepForever() {
    for (;; Sweep()) {
      {
        std::unique_lock lock(mutex_);
        parked_.wait(lock, [this] { return !roots_.empty(); });
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }

  std::mutex mutex_;
  std::condition_variable parked_;
  std::vector<TensorBuffer*> roots_;
  bool sweeper_started_ = false;
};

// Never destroyed. In a forked child its lock may be held for ever, so the child starts anew.
ParkedRoots* parked_roots = [] {
  pthread_atfork(nullptr, nullptr, [] { parked_roots = new ParkedRoots; });
  return new ParkedRoots;
}();

}  // namespace

SharedObject::SharedObject(std::shared_ptr<const Buffer> buffer)
    : root_(new RootBuffer(std::move(buffer)), [](TensorBuffer* root) {
        if (!ReleaseIfUnused(root)) parked_roots->Park(root);
      }) {}

tensorflow::Tensor SharedObject::View(tensorflow::DataType dtype,
                                      const tensorflow::TensorShape& shape,
                                      std::string_view bytes) const {
  return {dtype, shape, tensorflow::core::RefCountPtr<TensorBuffer>(new ViewBuffer(root_, bytes))};
}

extern "C" TFPLASMA_EXPORT void tfplasma_sweep_holds() {
  parked_roots->Sweep();
  if (Accelerator* const accelerator = LinkedAccelerator()) accelerator->Sweep();
}

}  // namespace tfplasma
