// The tf.data source over a staging area or barrier.

#include <atomic>

#include "ops/clients.h"
#include "ops/host.h"
#include "ops/queue_tensors.h"
#include "ops/store_kernel.h"
#include "tensorflow/core/framework/dataset.h"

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
    using DatasetIterator::DatasetIterator;

   private:
    absl::Status GetNextInternal(data::IteratorContext* context, std::vector<Tensor>* element,
                                 bool* end) override {
      const Settings& settings = dataset()->settings_;
      Wait wait = Wait::Milliseconds(settings.timeout_ms);
      wait.interrupted = Interruption(context->cancellation_manager());
      if ((*end = ended_)) return absl::OkStatus();
      Result<Client*> client = ClientFor(settings.queue.socket);
      if (!client.ok()) return ToAbsl(client.status());
      tfplasma_sweep_holds();
      auto taken = internal::Queue(**client, settings.queue.spec)
                       .Take({settings.batch_size, false, true, epoch_}, wait);
      if (taken.status().code() == Code::kOutOfRange) {
        *end = ended_ = true;
        return absl::OkStatus();
      }
      if (!taken.ok()) return ToAbsl(taken.status());
      epoch_ = taken->epoch;
      auto tensors = ToTensors(*taken, settings.with_keys, settings.types, context->allocator({}));
      if (tensors.ok()) *element = std::move(*tensors);
      return tensors.status();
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

    std::atomic<int64_t> epoch_{internal::TakeRequest::kCurrentEpoch};
    std::atomic<bool> ended_{false};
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
    tensorflow::AttrValue with_keys, timeout_ms;
    builder->BuildAttrValue(settings_.with_keys, &with_keys);
    builder->BuildAttrValue(settings_.timeout_ms, &timeout_ms);
    return builder->AddDataset(this, {handle, batch_size},
                               {{"with_keys", with_keys}, {"timeout_ms", timeout_ms}}, node);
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

REGISTER_KERNEL_BUILDER(Name("PlasmaQueueDataset").Device(tensorflow::DEVICE_CPU),
                        QueueDatasetKernel);

}  // namespace
}  // namespace tfplasma
