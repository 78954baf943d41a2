#include "ops/shared_object.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "cc/client/read_guard.h"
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
  // `guarded` is where the tensors see the data.
  RootBuffer(std::shared_ptr<const Buffer> hold, std::shared_ptr<char> guarded)
      : BorrowedBuffer({guarded.get(), hold->data().size()}),
        hold_(std::move(hold)),
        guarded_(std::move(guarded)) {}
  TensorBuffer* root_buffer() override { return this; }

 private:
  const std::shared_ptr<const Buffer> hold_;
  const std::shared_ptr<char> guarded_;
};

class ViewBuffer final : public BorrowedBuffer {
 public:
  ViewBuffer(std::shared_ptr<TensorBuffer> root, std::string_view bytes)
      : BorrowedBuffer(bytes), root_(std::move(root)) {}
  TensorBuffer* root_buffer() override { return root_.get(); }

 private:
  const std::shared_ptr<TensorBuffer> root_;
};

// Frees the root if only our own reference is left, and returns whether it did. Its views are gone
// by now, so nothing can take a new reference in between.
bool ReleaseIfUnused(TensorBuffer* root) { return root->RefCountIsOne() && root->Unref(); }

// The roots whose views are gone, but which slices of those views still use.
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
      // No thread could start. Requests to the store still sweep, and the next Park tries again.
    }
  }

  // Looks at the newest roots, so that slices that are kept for long do not slow every call. Holds
  // are released under the mutex, so that when this returns no other thread is still in the middle
  // of releasing one.
  void SweepNewest() {
    const std::lock_guard lock(mutex_);
    SweepLast(kNewest);
  }

 private:
  static constexpr size_t kNewest = 256;

  void SweepLast(size_t count) {
    const auto first = roots_.end() - std::min(count, roots_.size());
    roots_.erase(std::remove_if(first, roots_.end(), ReleaseIfUnused), roots_.end());
  }

  void SweepForever() {
    for (;;) {
      std::unique_lock lock(mutex_);
      SweepLast(roots_.size());
      parked_.wait(lock, [this] { return !roots_.empty(); });
      // The pause grows with the list, which keeps this thread's share of a core the same.
      const std::chrono::microseconds pause(std::max<size_t>(5000, roots_.size()));
      lock.unlock();
      std::this_thread::sleep_for(pause);
    }
  }

  std::mutex mutex_;
  std::condition_variable parked_;
  std::vector<TensorBuffer*> roots_;
  bool sweeper_started_ = false;
};

// It is never destroyed. A forked child may inherit its mutex while locked, so it gets a new one.
ParkedRoots* parked_roots = [] {
  pthread_atfork(nullptr, nullptr, [] { parked_roots = new ParkedRoots; });
  return new ParkedRoots;
}();

RootBuffer* NewRoot(std::shared_ptr<const Buffer> buffer) {
  std::shared_ptr<char> data = internal::GuardForReading(*buffer);
  return new RootBuffer(std::move(buffer), std::move(data));
}

}  // namespace

SharedObject::SharedObject(std::shared_ptr<const Buffer> buffer)
    : object_data_(buffer->data().data()),
      root_(NewRoot(std::move(buffer)), [](TensorBuffer* root) {
        if (!ReleaseIfUnused(root)) parked_roots->Park(root);
      }) {}

tensorflow::Tensor SharedObject::View(tensorflow::DataType dtype,
                                      const tensorflow::TensorShape& shape,
                                      std::string_view bytes) const {
  const std::string_view seen(root_->base<const char>() + (bytes.data() - object_data_),
                              bytes.size());
  return {dtype, shape, tensorflow::core::RefCountPtr<TensorBuffer>(new ViewBuffer(root_, seen))};
}

extern "C" TFPLASMA_EXPORT void tfplasma_sweep_holds() {
  parked_roots->SweepNewest();
  if (Accelerator* const accelerator = GpuAccelerator()) accelerator->Sweep();
}

}  // namespace tfplasma
