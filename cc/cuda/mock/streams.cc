#include "cc/cuda/mock/streams.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <thread>
#include <vector>

namespace tfplasma::mock {
namespace {

using Clock = std::chrono::steady_clock;

// No work runs sooner than this after it was enqueued, so a host that does not wait is too early.
constexpr std::chrono::microseconds kLateness{300};

struct Work {
  std::function<void()> run;
  std::function<bool()> is_ready;
  Clock::time_point due;
};

struct Stream {
  int gpu;
  bool destroyed = false;  // Its work still runs.
  std::deque<Work> work;
};

// Becomes true once a stream has come to a certain point.
using Mark = std::shared_ptr<bool>;

struct Event {
  int gpu;
  Mark last_record;  // An event that was never recorded counts as having happened.
};

// Handles are numbers that are never used twice, so a stale one is always noticed.
uintptr_t last_handle = 0x1000;
auto& streams = *new std::map<CUstream, Stream>;
auto& events = *new std::map<CUevent, Event>;

// Returns the stream of a handle, or null if there is none. A null handle stands for the current
// GPU's default stream.
Stream* Find(CUstream handle) {
  if (const int gpu = CurrentGpu(); handle == nullptr && gpu != kNoGpu) {
    handle = reinterpret_cast<CUstream>(uintptr_t{0x100} + gpu);
    streams[handle].gpu = gpu;
  }
  const auto found = streams.find(handle);
  return found == streams.end() || found->second.destroyed ? nullptr : &found->second;
}

// Returns the streams whose first work could run now. It sets `next` to when another is due.
std::vector<Stream*> ReadyStreams(Clock::time_point& next) {
  std::vector<Stream*> ready;
  const auto now = Clock::now();
  for (auto& [handle, stream] : streams) {
    if (Setting("lost")) stream.work.clear();
    if (Setting("paused") || stream.work.empty()) continue;
    const Work& first = stream.work.front();
    if (first.due > now) {
      next = std::min(next, first.due);
    } else if (!first.is_ready || first.is_ready()) {
      ready.push_back(&stream);
    }
  }
  return ready;
}

[[noreturn]] void RunWork() {
  std::mt19937 random(1);
  Call call;
  for (;;) {
    auto next = Clock::now() + std::chrono::hours(1);
    const std::vector<Stream*> ready = ReadyStreams(next);
    if (ready.empty()) {
      Changed().wait_until(call.lock, next);
      continue;
    }
    // Some streams stay behind for a while, so that a missing wait between two of them shows.
    std::deque<Work>& work = ready[random() % ready.size()]->work;
    if (random() % 8 == 0) {
      work.front().due = Clock::now() + kLateness;
      continue;
    }
    work.front().run();
    work.pop_front();
    Changed().notify_all();
  }
}

CUresult NoSuch(const char* what) {
  return Violation(CUDA_ERROR_INVALID_HANDLE, std::string("a call names no living ") + what);
}

CUresult EnqueueMark(CUstream stream, Mark& mark) {
  mark = std::make_shared<bool>(false);
  return Enqueue(stream, [mark] { *mark = true; });
}

}  // namespace

CUresult Enqueue(CUstream stream, std::function<void()> run, std::function<bool()> is_ready) {
  if (GpuOf(stream) == kNoGpu) return NoSuch("stream");
  [[maybe_unused]] static const bool started = (std::thread(RunWork).detach(), true);
  Find(stream)->work.push_back({std::move(run), std::move(is_ready), Clock::now() + kLateness});
  Changed().notify_all();
  return CUDA_SUCCESS;
}

CUresult Drain(Call& call, CUstream stream) {
  Mark drained;
  MOCK_RETURN_IF_ERROR(EnqueueMark(stream, drained));
  return call.WaitUntil([&] { return *drained; });
}

int GpuOf(CUstream stream) {
  const Stream* const found = Find(stream);
  return found == nullptr ? kNoGpu : found->gpu;
}

extern "C" {

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  if (flags != CU_STREAM_NON_BLOCKING) {
    return Violation(CUDA_ERROR_NOT_SUPPORTED, "a stream would wait for the default stream");
  }
  *stream = reinterpret_cast<CUstream>(++last_handle);
  streams[*stream].gpu = CurrentGpu();
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  *least = *greatest = 0;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  const Call call;
  if (GpuOf(stream) == kNoGpu) return NoSuch("stream");
  streams[stream].destroyed = true;
  if (streams[stream].work.empty()) streams.erase(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  const Call call;
  if (GpuOf(stream) == kNoGpu) return NoSuch("stream");
  return Find(stream)->work.empty() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  Call call;
  Count("stream_synchronizations");
  return Drain(call, stream);
}

CUresult cuCtxSynchronize() {
  Call call;
  MOCK_RETURN_IF_ERROR(call.Check(__func__));
  Count("device_synchronizations");
  std::vector<Mark> marks;
  for (const auto& entry : streams) {
    if (GpuOf(entry.first) == CurrentGpu()) EnqueueMark(entry.first, marks.emplace_back());
  }
  return call.WaitUntil(
      [&] { return std::all_of(marks.begin(), marks.end(), [](auto& mark) { return *mark; }); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  if (events.count(event) == 0) return NoSuch("event");
  return Enqueue(stream, [] {}, [mark = events[event].last_record] { return *mark; });
}

// The function runs with the mutex held, so one that calls the driver, as it must not, hangs.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  const Call call;
  return Enqueue(stream, [=] { function(argument); });
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  *event = reinterpret_cast<CUevent>(++last_handle);
  events[*event] = {CurrentGpu(), std::make_shared<bool>(true)};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  const Call call;
  return events.erase(event) == 1 ? CUDA_SUCCESS : NoSuch("event");
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Call call;
  MOCK_RETURN_IF_ERROR(call.Admit(__func__));
  if (events.count(event) == 0) return NoSuch("event");
  if (events[event].gpu != GpuOf(stream)) {
    return Violation(CUDA_ERROR_INVALID_HANDLE, "an event is recorded on another context's stream");
  }
  return EnqueueMark(stream, events[event].last_record);
}

CUresult cuEventQuery(CUevent event) {
  const Call call;
  if (Setting("lost")) return CUDA_ERROR_ILLEGAL_ADDRESS;
  if (events.count(event) == 0) return NoSuch("event");
  return *events[event].last_record ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  Call call;
  Count("event_synchronizations");
  if (events.count(event) == 0) return NoSuch("event");
  return call.WaitUntil([mark = events[event].last_record] { return *mark; });
}
}

}  // namespace tfplasma::mock
