// The elements of one staging area in a session, and the calls that wait for them.

#ifndef TFPLASMA_GO_TF_STAGING_BUFFER_H_
#define TFPLASMA_GO_TF_STAGING_BUFFER_H_

#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tensorflow/core/framework/cancellation.h"
#include "tensorflow/core/framework/resource_base.h"
#include "tensorflow/core/framework/tensor.h"

namespace tfgo {

// A first-in, first-out queue whose calls wait without holding a thread.
class StagingBuffer final : public tensorflow::ResourceBase {
 public:
  using Element = std::vector<tensorflow::Tensor>;

  struct Request {
    enum Action { kPut, kGet, kPeek } action;
    Element element;   // What a put adds, or what a get or a peek has found.
    size_t index = 0;  // The position that a peek reads.
    // Cancels the request while it waits. It may be null.
    tensorflow::CancellationManager* cancellation = nullptr;
    // Called once, with no mutex held, on whichever thread ends the request.
    std::function<void(const absl::Status&, Element)> done;
  };

  // A limit of zero means no limit.
  StagingBuffer(size_t capacity, size_t memory_limit)
      : capacity_(capacity), memory_limit_(memory_limit) {}

  // Carries out the request now if it can, and otherwise once a later call has made it possible.
  // A request that fails or is cancelled has no effect.
  void Submit(Request request) {
    if (const size_t bytes = BytesOf(request.element); memory_limit_ > 0 && bytes > memory_limit_) {
      return request.done(TooLarge(bytes), {});
    }
    std::unique_lock lock(mutex_);
    if (!IsReady(request)) return Wait(std::move(request), std::move(lock));
    Apply(request);
    ServeWaiters(std::move(lock));
    request.done(absl::OkStatus(), std::move(request.element));
  }

  // Undoes a get. The area may then be over its limits until the next one.
  void PutBack(Element element) {
    std::unique_lock lock(mutex_);
    bytes_ += BytesOf(element);
    elements_.push_front(std::move(element));
    ServeWaiters(std::move(lock));
  }

  size_t Size() const {
    const std::lock_guard lock(mutex_);
    return elements_.size();
  }

  void Clear() {
    std::unique_lock lock(mutex_);
    const std::deque<Element> dropped = std::exchange(elements_, {});
    bytes_ = 0;
    ServeWaiters(std::move(lock));
  }

  std::string DebugString() const override { return absl::StrCat("Staging size: ", Size()); }

 private:
  struct Waiter {
    Request request;
    tensorflow::CancellationToken token;
  };
  using Waiters = std::list<Waiter>;

  static size_t BytesOf(const Element& element) {
    size_t bytes = 0;
    for (const tensorflow::Tensor& tensor : element) bytes += tensor.TotalBytes();
    return bytes;
  }

  // The wording is TensorFlow's, which programs may match.
  absl::Status TooLarge(size_t bytes) const {
    return absl::ResourceExhaustedError(
        absl::StrCat("Attempted to insert tensors with combined size of '", bytes,
                     "' bytes into Staging Area with a memory limit of '", memory_limit_, "'."));
  }

  // The caller holds mutex_.
  bool IsReady(const Request& request) const {
    if (request.action != Request::kPut) return request.index < elements_.size();
    return (capacity_ == 0 || elements_.size() < capacity_) &&
           (memory_limit_ == 0 || bytes_ + BytesOf(request.element) <= memory_limit_);
  }

  // The caller holds mutex_, and the request is ready.
  void Apply(Request& request) {
    switch (request.action) {
      case Request::kPut:
        bytes_ += BytesOf(request.element);
        elements_.push_back(std::exchange(request.element, {}));
        break;
      case Request::kGet:
        request.element = std::move(elements_.front());
        elements_.pop_front();
        bytes_ -= BytesOf(request.element);
        break;
      case Request::kPeek:
        request.element = elements_[request.index];
        break;
    }
  }

  // A waiter keeps a reference to the buffer, which the session may drop in the meantime.
  void Wait(Request request, std::unique_lock<std::mutex> lock) {
    Ref();
    tensorflow::CancellationManager* const cancellation = request.cancellation;
    const auto waiter = waiters_.insert(waiters_.end(), Waiter{std::move(request), {}});
    if (cancellation == nullptr) return;
    waiter->token = cancellation->get_cancellation_token();
    if (cancellation->RegisterCallback(waiter->token, [this, waiter] { Cancel(waiter); })) return;
    Cancel(waiter, std::move(lock));
  }

  void Cancel(Waiters::iterator waiter) { Cancel(waiter, std::unique_lock(mutex_)); }

  void Cancel(Waiters::iterator waiter, std::unique_lock<std::mutex> lock) {
    const auto done = std::move(waiter->request.done);
    waiters_.erase(waiter);
    lock.unlock();
    Unref();
    done(absl::CancelledError("the wait on a staging area was cancelled"), {});
  }

  // Returns false if cancellation has begun. The waiter must then stay in the list for Cancel.
  static bool TryClaim(const Waiter& waiter) {
    tensorflow::CancellationManager* const cancellation = waiter.request.cancellation;
    return cancellation == nullptr || cancellation->TryDeregisterCallback(waiter.token);
  }

  // Carries out the waiting requests that have become ready, oldest first, and unlocks.
  void ServeWaiters(std::unique_lock<std::mutex> lock) {
    Waiters served;
    for (auto waiter = waiters_.begin(); waiter != waiters_.end();) {
      if (IsReady(waiter->request) && TryClaim(*waiter)) {
        Apply(waiter->request);
        served.splice(served.end(), waiters_, waiter);
        waiter = waiters_.begin();  // This request may have made an older one ready.
      } else {
        ++waiter;
      }
    }
    lock.unlock();
    for (Waiter& waiter : served) {
      Unref();
      waiter.request.done(absl::OkStatus(), std::move(waiter.request.element));
    }
  }

  const size_t capacity_;
  const size_t memory_limit_;

  mutable std::mutex mutex_;  // Guards the fields below.
  std::deque<Element> elements_;
  size_t bytes_ = 0;
  Waiters waiters_;
};

}  // namespace tfgo

#endif  // TFPLASMA_GO_TF_STAGING_BUFFER_H_
