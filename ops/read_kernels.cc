// The kernels of PlasmaToTensor and PlasmaToTensors.

#include <optional>
#include <vector>

#include "cc/client/tensors.h"
#include "cc/copy/copy.h"
#include "ops/accelerator.h"
#include "ops/clients.h"
#include "ops/shared_object.h"
#include "ops/store_kernel.h"

namespace tfplasma {
namespace {

using tensorflow::OpKernelConstruction;
using tensorflow::OpKernelContext;
using tensorflow::TensorShape;

// An output's contents: one stored tensor, or several that are joined.
struct Output {
  std::string_view bytes() const {
    const char* const start = parts.front().bytes.data();
    const std::string_view last = parts.back().bytes;
    return {start, static_cast<size_t>(last.data() + last.size() - start)};
  }

  TensorShape shape;
  absl::Span<const TensorView> parts;
};

absl::Status CheckDType(const ObjectId& id, const TensorView& tensor, tensorflow::DataType wanted) {
  const auto dtype = ToDType(wanted);
  if (!dtype.ok() || *dtype == tensor.dtype) return dtype.status();
  return absl::InvalidArgumentError("object " + id.Hex() + " holds " + DTypeName(tensor.dtype) +
                                    " where the op asks for " + DTypeName(*dtype));
}

absl::Status CopyStrings(absl::Span<const TensorView> parts, tensorflow::Tensor& tensor) {
  tensorflow::tstring* next = tensor.flat<tensorflow::tstring>().data();
  for (const TensorView& part : parts) {
    auto strings = DecodeStrings(part);
    if (!strings.ok()) return ToAbsl(strings.status());
    for (const std::string_view text : *strings) next++->assign(text.data(), text.size());
  }
  return absl::OkStatus();
}

class ReadKernel : public StoreKernel {
 public:
  explicit ReadKernel(OpKernelConstruction* construction, Accelerator* accelerator = nullptr)
      : StoreKernel(construction), accelerator_(accelerator) {
    OP_REQUIRES_OK(construction, construction->GetAttr("timeout_ms", &timeout_ms_));
    OP_REQUIRES_OK(construction, construction->GetAttr("copy", &copy_));
    OP_REQUIRES_OK(construction, construction->GetAttr("delete", &delete_));
  }

  void ComputeAsync(OpKernelContext* context, DoneCallback done) final {
    const auto id = ObjectIdInput(context);
    OP_REQUIRES_OK_ASYNC(context, id.status(), done);
    if (!delete_ && accelerator_ == nullptr && TryReadWithoutWaiting(context, *id)) return done();
    RunBlocking(context, std::move(done), socket(), Wait::Milliseconds(timeout_ms_),
                [this, context, id = *id](Client& client, const Wait& wait) {
                  return Read(context, client, id, wait);
                });
  }

 private:
  // Checks the stored tensors against the op's attributes, and returns what each output gets.
  virtual absl::StatusOr<std::vector<Output>> MatchOutputs(const ObjectId& id,
                                                           const StoredTensors& stored) const = 0;

  // Reads the object on this thread if it is already in the store, and returns whether it did. That
  // saves two changes of thread, which cost more than the read.
  bool TryReadWithoutWaiting(OpKernelContext* context, const ObjectId& id) const {
    Client* const client = ReadyClientFor(socket());
    if (client == nullptr) return false;
    Wait briefly = Wait::Milliseconds(0);
    briefly.grace = std::chrono::milliseconds(1);
    Result<Buffer> buffer = client->Get(id, briefly);
    if (!buffer.ok()) return false;
    if (absl::Status status = Deliver(context, std::move(*buffer), {}); !status.ok()) {
      context->SetStatus(status);
    }
    return true;
  }

  absl::Status Read(OpKernelContext* context, Client& client, const ObjectId& id,
                    const Wait& wait) const {
    Result<Buffer> buffer = client.Get(id, wait);
    if (!buffer.ok()) return ToAbsl(buffer.status());
    TF_RETURN_IF_ERROR(Deliver(context, std::move(*buffer), wait));
    if (!delete_) return absl::OkStatus();
    // Deleting fails only if the store is dead or stalled. The object is then gone or about to go,
    // so failing the op would lose its last copy.
    NoteRead(context, role_,
             [&client, id] { static_cast<void>(client.Delete({id}, Wait::Milliseconds(0))); });
    return absl::OkStatus();
  }

  absl::Status Deliver(OpKernelContext* context, Buffer buffer, const Wait& wait) const {
    auto stored = ReadTensors(buffer);
    if (!stored.ok()) return ToAbsl(stored.status());
    const auto outputs = MatchOutputs(buffer.id(), *stored);
    if (!outputs.ok()) return outputs.status();
    const bool may_share = !copy_ && stored->reordered == nullptr;
    const auto hold = std::make_shared<Buffer>(std::move(buffer));
    std::optional<SharedObject> object;
    std::vector<Accelerator::Upload> uploads;
    for (int i = 0; i < num_outputs(); ++i) {
      const Output& output = (*outputs)[i];
      if (accelerator_ != nullptr && output_memory_types()[i] == tensorflow::DEVICE_MEMORY) {
        uploads.push_back({i, output.shape, output.bytes()});
      } else {
        if (may_share && !object) object.emplace(hold);
        TF_RETURN_IF_ERROR(SetOutput(context, i, output, object ? &*object : nullptr));
      }
    }
    return uploads.empty() ? absl::OkStatus()
                           : accelerator_->SetOutputs(context, hold, uploads, wait);
  }

  // Points the output into `object` where it can. It copies otherwise, and if `object` is null.
  absl::Status SetOutput(OpKernelContext* context, int index, const Output& output,
                         const SharedObject* object) const {
    const std::string_view bytes = output.bytes();
    const bool strings = output_type(index) == tensorflow::DT_STRING;
    // TensorFlow aborts on a buffer that is not aligned.
    const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % EIGEN_MAX_ALIGN_BYTES == 0;
    if (object != nullptr && !strings && aligned && !bytes.empty()) {
      context->set_output(index, object->View(output_type(index), output.shape, bytes));
      return absl::OkStatus();
    }
    tensorflow::Tensor* tensor;
    TF_RETURN_IF_ERROR(context->allocate_output(index, output.shape, &tensor));
    if (strings) return CopyStrings(output.parts, *tensor);
    if (!bytes.empty()) Copy(tensor->data(), bytes.data(), bytes.size());
    return absl::OkStatus();
  }

  Accelerator* const accelerator_;
  int64_t timeout_ms_ = -1;
  bool copy_ = false;
  bool delete_ = false;
};

class ReadFlatKernel final : public ReadKernel {
 public:
  using ReadKernel::ReadKernel;

 private:
  absl::StatusOr<std::vector<Output>> MatchOutputs(const ObjectId& id,
                                                   const StoredTensors& stored) const override {
    int64_t elements = 0;
    for (const TensorView& tensor : stored.tensors) {
      TF_RETURN_IF_ERROR(CheckDType(id, tensor, output_type(0)));
      TensorShape shape;
      TF_RETURN_IF_ERROR(TensorShape::BuildTensorShape(tensor.shape, &shape));
      elements += shape.num_elements();
    }
    return std::vector<Output>{{TensorShape({elements}), stored.tensors}};
  }
};

class ReadListKernel final : public ReadKernel {
 public:
  explicit ReadListKernel(OpKernelConstruction* construction, Accelerator* accelerator = nullptr)
      : ReadKernel(construction, accelerator) {
    OP_REQUIRES_OK(construction, construction->GetAttr("shapes", &shapes_));
    if (shapes_.empty()) shapes_.resize(num_outputs());
    OP_REQUIRES(
        construction, shapes_.size() == static_cast<size_t>(num_outputs()),
        absl::InvalidArgumentError("`shapes` must be empty, or have one shape for each dtype"));
  }

 private:
  absl::StatusOr<std::vector<Output>> MatchOutputs(const ObjectId& id,
                                                   const StoredTensors& stored) const override {
    if (stored.tensors.size() != shapes_.size()) {
      return absl::InvalidArgumentError(
          "object " + id.Hex() + " holds " + std::to_string(stored.tensors.size()) +
          " tensors where the op asks for " + std::to_string(shapes_.size()));
    }
    std::vector<Output> outputs(shapes_.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorView& tensor = stored.tensors[i];
      TF_RETURN_IF_ERROR(CheckDType(id, tensor, output_type(i)));
      TF_RETURN_IF_ERROR(TensorShape::BuildTensorShape(tensor.shape, &outputs[i].shape));
      if (!shapes_[i].IsCompatibleWith(outputs[i].shape)) {
        return absl::InvalidArgumentError("object " + id.Hex() + " holds shape " +
                                          outputs[i].shape.DebugString() +
                                          " where the op asks for " + shapes_[i].DebugString());
      }
      outputs[i].parts = {&tensor, 1};
    }
    return outputs;
  }

  std::vector<tensorflow::PartialTensorShape> shapes_;
};

const bool read_kernels_registered =
    RegisterWithTransfers<ReadFlatKernel>("PlasmaToTensor",
                                          {{"plasma_object_id"}, "tensor", "dtype"}) &&
    RegisterWithTransfers<ReadListKernel>("PlasmaToTensors",
                                          {{"plasma_object_id"}, "tensors", "dtypes"});

}  // namespace
}  // namespace tfplasma
