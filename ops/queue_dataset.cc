// The tf.data source over a staging area or barrier.

#include <atomic>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ops/accelerator.h"
#include "ops/clients.h"
#include "ops/host.h"
#include "ops/queue_tensors.h"
#include "ops/read_ahead.h"
#include "ops/store_kernel.h"
#include "ops/taken_counts.h"

// TensorFlow's SaveCheckpoint moves a struct with a field that it has not set.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include "tensorflow/core/framework/dataset.h"
#pragma GCC diagnostic pop

namespace tfplasma {
namespace {

namespace data = tensorflow::data;
using tensorflow::OpKernelContext;
using tensorflow::Tensor;

struct Settings {
  tensorflow::DataTypeVector types;
  std::vector<tensorflow::PartialTensorShape> shapes;
  bool with_keys = false;
  int64_t timeout_ms = -1;
  int64_t reader = 0;
  int64_t cardinality = data::kUnknownCardinality;
  int64_t batch_size = 1;
  Tensor handle;  // Keeps a private queue alive.
  QueueHandle queue;
};

class QueueDataset final : public data::DatasetBase {
 public:
  QueueDataset(OpKernelContext* context, Settings settings)
      : DatasetBase(data::DatasetContext(context)), settings_(std::move(settings)) {}

  const tensorflow::DataTypeVector& output_dtypes() const override { return settings_.types; }
  const std::vector<tensorflow::PartialTensorShape>& output_shapes() const override {
    return settings_.shapes;
  }
  int64_t CardinalityInternal(data::CardinalityOptions) const override {
    return settings_.cardinality;
  }
  std::string DebugString() const override { return "PlasmaQueueDataset"; }
  absl::Status InputDatasets(std::vector<const DatasetBase*>*) const override {
    return absl::OkStatus();
  }
  absl::Status CheckExternalState() const override {
    return absl::FailedPreconditionError("the dataset's elements are in a tfplasma store");
  }

 private:
  class Iterator final : public data::DatasetIterator<QueueDataset> {
   public:
    explicit Iterator(const Params& params) : DatasetIterator(params) {
      const Settings& settings = dataset()->settings_;
      static std::atomic<uint64_t> last_number{0};
      request_.count = settings.batch_size;
      request_.allow_small = true;
      request_.reader = settings.reader;
      request_.iterator = ++last_number;
      request_.origin = settings.queue.origin;
      // An endless repeat takes an empty epoch for the end of its input.
      request_.skip_empty_epochs = absl::StrContains(prefix(), "ForeverRepeat");
    }

    ~Iterator() override {
      if (Client* const client = client_; client != nullptr && !ended_) {
        QueueOf(*client).Leave(internal::wire::Encode(request_));
        read_ahead_.DroppedEarly();
      }
    }

    // The iterator's device decides where elements go, and not the dataset's. A stage that only the
    // CPU has, such as a map, puts the iterator there, and must get tensors that the host can read.
    absl::Status Initialize(data::IteratorContext* context) override {
      const auto* const device = context->accelerator_device_info();
      if (device == nullptr || GpuAccelerator() == nullptr) return absl::OkStatus();
      auto feed = GpuAccelerator()->NewFeed(*device, context->allocator({}));
      if (feed.ok()) feed_ = std::move(*feed);
      return feed.status();
    }

   private:
    internal::Queue QueueOf(Client& client) const {
      return {client, dataset()->settings_.queue.spec};
    }

    void NoteFirstRead(Client& client, const data::IteratorContext& context) {
      const Settings& settings = dataset()->settings_;
      // Each iterator of a sequence gets a whole pass, so what another has read ahead is no loss.
      if (QueueOf(client).kind() == internal::wire::Kind::kSequence) {
        return PublishTakenCount(settings.reader, taken_count_);
      }
      read_ahead_.Start(client.socket() + '\0' + settings.queue.spec, settings.reader,
                        context.model(), model_node());
    }

    absl::Status GetNextInternal(data::IteratorContext* context, std::vector<Tensor>* element,
                                 bool* end) override {
      if ((*end = ended_)) return absl::OkStatus();
      if (interrupted_) {
        return absl::CancelledError("this iterator was interrupted as it read ahead: make another");
      }
      const Settings& settings = dataset()->settings_;
      const Wait wait =
          KernelWait(Wait::Milliseconds(settings.timeout_ms), context->cancellation_manager());
      Result<Client*> client = ClientFor(settings.queue.socket);
      if (!client.ok()) return ToAbsl(client.status());
      if (client_.exchange(*client) == nullptr) NoteFirstRead(**client, *context);
      tfplasma_sweep_holds();
      auto taken = QueueOf(**client).Take(internal::wire::Encode(request_), wait);
      if (taken.status().code() == Code::kOutOfRange) {
        *end = ended_ = true;
        return absl::OkStatus();
      }
      // A thread that reads ahead goes on after an error, and would consume the next element for
      // an iterator that only a traceback keeps alive.
      if (taken.status().code() == Code::kCancelled && read_ahead_.InBackground()) {
        interrupted_ = true;
        read_ahead_.Stopped();
      }
      if (!taken.ok()) return ToAbsl(taken.status());
      if (request_.incarnation == 0) request_.incarnation = taken->incarnation;
      const absl::Status status = Convert(*taken, context->allocator({}), wait, *element);
      if (status.ok()) {
        read_ahead_.Took();
        ++*taken_count_;
      } else {
        taken->GiveBack();
      }
      return status;
    }

    absl::Status Convert(const internal::Taken& taken, tensorflow::Allocator* allocator,
                         const Wait& wait, std::vector<Tensor>& element) const {
      const Settings& settings = dataset()->settings_;
      auto tensors = feed_ != nullptr
                         ? feed_->Deliver(taken, settings.with_keys, settings.types, wait)
                         : ToTensors(taken, settings.with_keys, settings.types, allocator);
      if (!tensors.ok()) return tensors.status();
      // The store does not check a declared [], and tf.data's own check would lose the element.
      for (size_t i = 0; i < std::min(tensors->size(), settings.shapes.size()); ++i) {
        const tensorflow::TensorShape& shape = (*tensors)[i].shape();
        if (!settings.shapes[i].IsCompatibleWith(shape)) {
          return absl::InvalidArgumentError(
              absl::StrCat("component ", i, " has shape ", shape.DebugString(),
                           ", but the dataset's is ", settings.shapes[i].DebugString(),
                           ". If it may vary, declare None for it in shapes="));
        }
      }
      element = std::move(*tensors);
      return absl::OkStatus();
    }

    std::shared_ptr<data::model::Node> CreateNode(data::IteratorContext*,
                                                  data::model::Node::Args args) const override {
      return data::model::MakeSourceNode(std::move(args));
    }

    absl::Status SaveInternal(data::SerializationContext* context,
                              data::IteratorStateWriter*) override {
      return context->HandleCheckExternalStateStatus(dataset()->CheckExternalState());
    }

    absl::Status RestoreInternal(data::IteratorContext*, data::IteratorStateReader*) override {
      return absl::OkStatus();  // The store knows where its readers are.
    }

    internal::wire::Next request_;
    std::atomic<Client*> client_{nullptr};  // It is null until the first read.
    ReadAheadWatch read_ahead_;
    const TakenCount taken_count_ = std::make_shared<std::atomic<int64_t>>(0);
    std::unique_ptr<Accelerator::Feed> feed_;  // It is null on the CPU.
    std::atomic<bool> ended_{false};
    std::atomic<bool> interrupted_{false};
  };

  std::unique_ptr<data::IteratorBase> MakeIteratorInternal(
      const std::string& prefix) const override {
    return std::make_unique<Iterator>(Iterator::Params{this, prefix + "::PlasmaQueue"});
  }

  absl::Status AsGraphDefInternal(data::SerializationContext*, DatasetGraphDefBuilder* builder,
                                  tensorflow::Node** node) const override {
    tensorflow::Node *handle, *batch_size;
    TF_RETURN_IF_ERROR(builder->AddTensor(settings_.handle, &handle));
    TF_RETURN_IF_ERROR(builder->AddScalar(settings_.batch_size, &batch_size));
    tensorflow::AttrValue with_keys, timeout_ms, reader, cardinality;
    builder->BuildAttrValue(settings_.cardinality, &cardinality);
    builder->BuildAttrValue(settings_.reader, &reader);
    builder->BuildAttrValue(settings_.with_keys, &with_keys);
    builder->BuildAttrValue(settings_.timeout_ms, &timeout_ms);
    return builder->AddDataset(this, {handle, batch_size},
                               {{"with_keys", with_keys},
                                {"timeout_ms", timeout_ms},
                                {"reader", reader},
                                {"cardinality", cardinality}},
                               node);
  }

  const Settings settings_;
};

class QueueDatasetKernel final : public data::DatasetOpKernel {
 public:
  explicit QueueDatasetKernel(tensorflow::OpKernelConstruction* construction)
      : DatasetOpKernel(construction) {
    OP_REQUIRES_OK(construction, construction->GetAttr("output_types", &attributes_.types));
    OP_REQUIRES_OK(construction, construction->GetAttr("output_shapes", &attributes_.shapes));
    OP_REQUIRES_OK(construction, construction->GetAttr("with_keys", &attributes_.with_keys));
    OP_REQUIRES_OK(construction, construction->GetAttr("timeout_ms", &attributes_.timeout_ms));
    OP_REQUIRES_OK(construction, construction->GetAttr("reader", &attributes_.reader));
    OP_REQUIRES_OK(construction, construction->GetAttr("cardinality", &attributes_.cardinality));
  }

 private:
  void MakeDataset(OpKernelContext* context, data::DatasetBase** output) override {
    const auto queue = QueueHandle::Parse(context->input(0));
    OP_REQUIRES_OK(context, queue.status());
    Settings settings = attributes_;
    OP_REQUIRES_OK(context, data::ParseScalarArgument(context, "batch_size", &settings.batch_size));
    settings.handle = context->input(0);
    settings.queue = *queue;
    *output = new QueueDataset(context, std::move(settings));
  }

  Settings attributes_;
};

const bool dataset_kernel_registered = RegisterDataset(
    "PlasmaQueueDataset", {"queue", "batch_size", "handle"}, NewHostKernel<QueueDatasetKernel>);

}  // namespace
}  // namespace tfplasma
