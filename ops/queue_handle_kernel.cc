// The kernel of PlasmaStagingArea and PlasmaBarrier.

#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "ops/accelerator.h"
#include "ops/queue_tensors.h"
#include "ops/store_kernel.h"
#include "tensorflow/core/platform/random.h"

namespace tfplasma {
namespace {

using internal::Queue;
using internal::QueueSpec;
using internal::wire::Kind;
using tensorflow::OpKernelConstruction;
using tensorflow::OpKernelContext;

absl::Status ReadComponents(OpKernelConstruction* construction, QueueSpec& spec) {
  std::vector<tensorflow::DataType> types;
  std::vector<tensorflow::PartialTensorShape> shapes;
  std::vector<std::string> names;
  TF_RETURN_IF_ERROR(construction->GetAttr("component_types", &types));
  TF_RETURN_IF_ERROR(construction->GetAttr("shapes", &shapes));
  const bool barrier = spec.kind == Kind::kBarrier;
  if (!barrier) TF_RETURN_IF_ERROR(construction->GetAttr("names", &names));
  if (shapes.empty()) shapes.resize(types.size());
  if (names.empty()) names.resize(types.size());
  if (shapes.size() != types.size() || names.size() != types.size()) {
    return absl::InvalidArgumentError(
        "All of the component shapes and names must be specified, or none");
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const auto dtype = ToDType(types[i]);
    if (!dtype.ok()) return dtype.status();
    std::optional<Shape> shape;
    if (barrier || !shapes[i].unknown_rank()) {  // In a barrier, no shape means a scalar.
      shape.emplace();
      for (int axis = 0; axis < shapes[i].dims(); ++axis)
        shape->push_back(shapes[i].dim_size(axis));
    }
    spec.components.push_back({names[i], *dtype, shape});
  }
  return absl::OkStatus();
}

class HandleKernel final : public StoreKernel {
 public:
  explicit HandleKernel(OpKernelConstruction* construction) : StoreKernel(construction) {
    OP_REQUIRES_OK(construction, Configure(construction));
  }

  bool IsExpensive() override { return false; }

  void ComputeAsync(OpKernelContext* context, DoneCallback done) override {
    if (const auto kept = Kept()) {
      context->set_output(0, *kept);
      return done();
    }
    RunBlocking(context, std::move(done), socket(), {},
                [this, context](Client& client, const Wait& wait) {
                  auto handle = Open(client, wait);
                  if (handle.ok())
                    context->set_output(0, owned_by_handle_ ? *handle : Keep(*handle));
                  return handle.status();
                });
  }

 private:
  absl::Status Configure(OpKernelConstruction* construction) {
    TF_RETURN_IF_ERROR(construction->GetAttr("queue_name", &spec_.name));
    TF_RETURN_IF_ERROR(construction->GetAttr("capacity", &spec_.capacity));
    TF_RETURN_IF_ERROR(construction->GetAttr("producers", &spec_.producers));
    TF_RETURN_IF_ERROR(construction->GetAttr("owned_by_handle", &owned_by_handle_));
    if (type_string() == "PlasmaStagingArea") {
      const std::map<std::string, Kind> kinds = {{"area", Kind::kArea},
                                                 {"sequence", Kind::kSequence},
                                                 {"latest", Kind::kLatest},
                                                 {"map", Kind::kMap}};
      std::string kind;
      TF_RETURN_IF_ERROR(construction->GetAttr("kind", &kind));
      if (kinds.count(kind) == 0) return absl::InvalidArgumentError("unknown kind " + kind);
      spec_.kind = kinds.at(kind);
      TF_RETURN_IF_ERROR(construction->GetAttr("memory_limit", &spec_.memory_limit));
    } else if (std::exchange(spec_.capacity, 0) != -1) {
      return absl::InvalidArgumentError("Barrier only accepts capacity=-1.");
    } else {
      spec_.kind = Kind::kBarrier;
      TF_RETURN_IF_ERROR(construction->GetAttr("expiry_ms", &expiry_ms_));
    }
    spec_.is_private = spec_.name.empty();
    return ReadComponents(construction, spec_);
  }

  absl::StatusOr<tensorflow::Tensor> Open(Client& client, const Wait& wait) const {
    QueueSpec spec = spec_;
    if (spec.is_private)
      spec.name = name().substr(0, 256) + "@" + std::to_string(tensorflow::random::New64());
    auto opened = Queue(client, spec.Encode()).Open(false, wait);
    if (!opened.ok()) return ToAbsl(opened.status());
    // A shared handle has no incarnation, so its ops make the queue anew if it has gone. A new
    // barrier would lack the expiry, so the ops of one that has an expiry fail instead.
    if (spec.is_private || expiry_ms_ > 0) spec.incarnation = opened->incarnation;
    const QueueHandle handle{socket(), spec.Encode(), opened->incarnation};
    if (expiry_ms_ > 0) {
      const std::chrono::milliseconds expiry(std::min(expiry_ms_, INT64_MAX / 1'000'000));
      TF_RETURN_IF_ERROR(ToAbsl(Queue(client, handle.spec).SetExpiry(expiry, wait)));
    }
    if (!spec.is_private) return handle.ToTensor([] {});
    return handle.ToTensor([&client, spec = handle.spec, owner = getpid()] {
      if (getpid() != owner) return;  // A forked child is dropping its copy.
      static_cast<void>(
          Queue(client, spec).Control(internal::Action::kDelete, 0, "", Wait::Milliseconds(100)));
    });
  }

  std::optional<tensorflow::Tensor> Kept() {
    const std::lock_guard lock(mutex_);
    return kept_;
  }

  // Of steps that open the queue at once, the first wins.
  tensorflow::Tensor Keep(const tensorflow::Tensor& handle) {
    const std::lock_guard lock(mutex_);
    return kept_ ? *kept_ : kept_.emplace(handle);
  }

  QueueSpec spec_;
  int64_t expiry_ms_ = 0;
  bool owned_by_handle_ = false;
  std::mutex mutex_;
  std::optional<tensorflow::Tensor> kept_;
};

const bool handle_kernel_registered =
    RegisterAnywhere<HandleKernel>("PlasmaStagingArea", {"handle"});
REGISTER_KERNEL_BUILDER(Name("PlasmaBarrier").Device(tensorflow::DEVICE_CPU), HandleKernel);

}  // namespace
}  // namespace tfplasma
