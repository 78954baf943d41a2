#include <list>

#include "cc/cuda/feed.h"
#include "cc/cuda/gpus.h"
#include "python/native/bindings.h"
#include "python/native/view.h"

namespace tfplasma::python {
namespace {

struct UploadEvent {
  cuda::Resource event;
};

template <typename T>
T* AtAddress(uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

// A framework's tensors must outlive their upload, but only a thread with the GIL may free them. So
// the engine owns a token in their place, and a later call frees those whose token has gone. The
// GIL guards this list.
auto& uploading = *new std::list<std::pair<std::weak_ptr<const void>, nb::object>>;

void FreeUploaded() {
  std::vector<nb::object> finished;  // To free one may run Python code, so the list changes first.
  uploading.remove_if([&](auto& entry) {
    const bool has_finished = entry.first.expired();
    if (has_finished) finished.push_back(std::move(entry.second));
    return has_finished;
  });
}

// Each of `copies` has the address on the device, that on the host, and the size.
UploadEvent StartUpload(cuda::Feed& feed, uintptr_t compute, ObjectView* source,
                        const nb::list& copies, nb::object destinations) {
  std::vector<cuda::Segment> segments;
  for (const nb::handle copy : copies) {
    segments.push_back({AtAddress<char>(nb::cast<uintptr_t>(copy[0])),
                        AtAddress<char>(nb::cast<uintptr_t>(copy[1])), nb::cast<size_t>(copy[2])});
  }
  const auto object = source != nullptr ? std::get<0>(source->hold) : nullptr;
  const auto token = std::make_shared<char>();
  uploading.emplace_back(token, std::move(destinations));
  return {Call([&](const Wait& wait) {
    return feed.Start(AtAddress<void>(compute), object, std::move(segments), token, wait);
  })};
}

}  // namespace

void BindGpuFeed(nb::module_& module) {
  nb::class_<UploadEvent>(module, "UploadEvent");
  nb::class_<cuda::Feed>(module, "GpuFeed")
      .def("__init__",
           [](cuda::Feed* self, int ordinal) {
             new (self) cuda::Feed(
                 *Call([&](const Wait&) { return cuda::Gpus::OfProcess().EngineFor(ordinal); }));
           })
      .def("stream",
           [](cuda::Feed& feed) {
             return reinterpret_cast<uintptr_t>(feed.engine().upload_stream());
           })
      .def("sweep",
           [](cuda::Feed& feed) {
             {
               const ReleasedGil released(-1);
               feed.engine().Sweep();
             }
             FreeUploaded();
           })
      .def("start", StartUpload, nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("make_wait",
           [](cuda::Feed& feed, uintptr_t stream, const UploadEvent& upload) {
             Check(feed.engine().Await(AtAddress<void>(stream), upload.event));
           })
      .def("wait", [](cuda::Feed& feed, const UploadEvent& upload) {
        Call([&](const Wait& wait) {
          return feed.engine().WaitFor(upload.event, cuda::Polling::kIdle, wait.interrupted);
        });
      });
  module.def("release_page_locks", [](const nb::bytes& socket) {
    // A forked child must not free the tensors that it inherited, because that may call CUDA.
    if (!cuda::Gpus::OfProcess().HasStartedHere()) return;
    {
      const std::string_view path = View(socket);
      const ReleasedGil released(-1);
      cuda::Gpus::OfProcess().Release(path);
    }
    FreeUploaded();
  });
  module.def("count_gpus", [] { return Call([](const Wait&) { return cuda::CountGpus(); }); });
  module.attr("SHARED_GPUS") = reinterpret_cast<uintptr_t>(cuda::Gpus::Share());
}

}  // namespace tfplasma::python
