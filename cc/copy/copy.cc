#include "cc/copy/copy.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>
#include <system_error>
#include <thread>

#include "cc/copy/stream.h"

namespace tfplasma {
namespace {

constexpr size_t kChunkSize = 256 << 10;
// A smaller copy is likely to be read again from the cache, which streaming stores bypass.
constexpr size_t kLargeSize = 4 << 20;
// More threads than this do not help, because memory bandwidth runs out.
constexpr int kMaxThreads = 8;

// One copy. Each thread takes the next piece when it is free, so a slow thread delays little.
struct Job {
  void Work() {
    for (size_t start; (start = next.fetch_add(kChunkSize)) < size;) {
      copy(to + start, from + start, std::min(kChunkSize, size - start));
    }
  }

  internal::CopyFunction copy;
  char* to;
  const char* from;
  size_t size;
  std::atomic<size_t> next{0};
};

// Helper threads, which work on one job at a time. Another caller meanwhile copies alone, because
// the cores are busy anyway.
class Pool {
 public:
  void Copy(char* to, const char* from, size_t size) {
    Job job{copy_, to, from, size};
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn.owns_lock()) return job.Work();
    if (!started_) StartHelpers();
    Offer(&job);
    offered_.notify_all();
    job.Work();
    Offer(nullptr);
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return working_ == 0; });
  }

 private:
  void Offer(Job* job) {
    const std::lock_guard lock(mutex_);
    job_ = job;
  }

  void StartHelpers() {
    started_ = true;
    cpu_set_t cores;
    const int threads = sched_getaffinity(0, sizeof(cores), &cores) == 0
                            ? std::min(CPU_COUNT(&cores), kMaxThreads)
                            : kMaxThreads;
    try {
      for (int i = 1; i < threads; ++i) std::thread([this] { Help(); }).detach();
    } catch (const std::system_error&) {
      // No more threads can start, so use those that did.
    }
  }

  void Help() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    pthread_setname_np(pthread_self(), "tfplasma-copy");
    std::unique_lock lock(mutex_);
    for (;;) {
      offered_.wait(lock, [this] { return job_ != nullptr && job_->next < job_->size; });
      Job* const job = job_;
      ++working_;
      lock.unlock();
      job->Work();
      lock.lock();
      if (--working_ == 0) finished_.notify_one();
    }
  }

  const internal::CopyFunction copy_ = internal::SupportedCopyFunctions().front();
  std::mutex turn_;       // Held by the caller whose job the helpers work on.
  bool started_ = false;  // Guarded by turn_.

  std::mutex mutex_;
  std::condition_variable offered_, finished_;
  Job* job_ = nullptr;  // Guarded by mutex_.
  int working_ = 0;     // Guarded by mutex_.
};

// It is never destroyed. A forked child has none of the helpers, so it gets a pool of its own.
Pool* pool = [] {
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void Copy(void* to, const void* from, size_t size) {
  if (size >= kLargeSize) {
    pool->Copy(static_cast<char*>(to), static_cast<const char*>(from), size);
  } else if (size > 0) {
    std::memcpy(to, from, size);
  }
}

}  // namespace tfplasma
