// Cancels one run of a session, for which TensorFlow has no call.
//
// A run that can be cancelled is called "watched", and has two more kernels. TfgoWatch starts with
// the step and waits without holding a thread. TfgoUnwatch runs after everything that the caller
// asked for, and lets TfgoWatch finish. To cancel the run, TfgoWatch is made to fail instead.
// TensorFlow then cancels the step's other kernels, as it does after any failure.

#ifndef TFPLASMA_GO_TF_WATCH_H_
#define TFPLASMA_GO_TF_WATCH_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/protobuf/config.pb.h"

namespace tfgo {

// The wait of one step's TfgoWatch kernel.
class Watch {
 public:
  using Callback = std::function<void(const absl::Status&)>;

  // Ends the wait. Only the first call has an effect.
  void End(const absl::Status& outcome) {
    std::unique_lock lock(mutex_);
    if (outcome_) return;
    outcome_ = outcome;
    const Callback callback = std::move(callback_);
    lock.unlock();
    if (callback) callback(outcome);
  }

  // Calls `callback` with the outcome when the wait ends, or at once if it has.
  void OnEnd(Callback callback) {
    std::unique_lock lock(mutex_);
    if (!outcome_ && !callback_) {
      callback_ = std::move(callback);
      return;
    }
    const absl::Status outcome = outcome_.value_or(absl::InternalError("a run is watched twice"));
    lock.unlock();
    callback(outcome);
  }

 private:
  std::mutex mutex_;
  std::optional<absl::Status> outcome_;
  Callback callback_;
};

// The watches of the steps under way, by their ids.
class WatchTable {
 public:
  void Add(int64_t id) {
    const std::lock_guard lock(mutex_);
    watches_.emplace(id, std::make_shared<Watch>());
  }

  void Remove(int64_t id) {
    const std::lock_guard lock(mutex_);
    watches_.erase(id);
  }

  // For an unknown id, this returns a watch that has already ended.
  std::shared_ptr<Watch> Find(int64_t id) {
    const std::lock_guard lock(mutex_);
    if (const auto found = watches_.find(id); found != watches_.end()) return found->second;
    auto ended = std::make_shared<Watch>();
    ended->End(absl::OkStatus());
    return ended;
  }

  std::shared_ptr<Watch> Find(const tensorflow::Tensor& id) {
    return Find(id.dims() == 0 ? id.scalar<int64_t>()() : 0);
  }

 private:
  std::mutex mutex_;
  std::unordered_map<int64_t, std::shared_ptr<Watch>> watches_;
};

inline WatchTable& Watches() {
  static auto& table = *new WatchTable;  // Never destroyed: steps may outlast main.
  return table;
}

class WatchKernel final : public tensorflow::AsyncOpKernel {
 public:
  using AsyncOpKernel::AsyncOpKernel;

  void ComputeAsync(tensorflow::OpKernelContext* context, DoneCallback done) override {
    const auto watch = Watches().Find(context->input(0));
    // TfgoUnwatch never runs after another kernel has failed, so a cancelled step ends the wait
    // too.
    const auto let_go = [watch] { watch->End(absl::OkStatus()); };
    tensorflow::CancellationManager* const step = context->cancellation_manager();
    const auto token = step->get_cancellation_token();
    if (!step->RegisterCallback(token, let_go)) let_go();
    watch->OnEnd([context, step, token, done = std::move(done)](const absl::Status& outcome) {
      step->TryDeregisterCallback(token);
      if (!outcome.ok()) context->SetStatus(outcome);
      done();
    });
  }
};

class UnwatchKernel final : public tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;

  bool IsExpensive() override { return false; }
  void Compute(tensorflow::OpKernelContext* context) override {
    Watches().Find(context->input(0))->End(absl::OkStatus());
  }
};

using tensorflow::shape_inference::NoOutputs;
REGISTER_OP("TfgoWatch").Input("id: int64").SetIsStateful().SetShapeFn(NoOutputs);
REGISTER_OP("TfgoUnwatch").Input("id: int64").SetIsStateful().SetShapeFn(NoOutputs);
REGISTER_KERNEL_BUILDER(Name("TfgoWatch").Device(tensorflow::DEVICE_CPU), WatchKernel);
REGISTER_KERNEL_BUILDER(Name("TfgoUnwatch").Device(tensorflow::DEVICE_CPU), UnwatchKernel);

// Returns nodes that watch a run until the `wanted` nodes have run. It adds them to the targets of
// `run`, and adds a last feed, which takes the step's id.
inline tensorflow::GraphDef WatchNodes(const std::vector<std::string>& wanted,
                                       tensorflow::CallableOptions& run) {
  static std::atomic<int64_t> count = 0;
  const std::string prefix = "tfgo_watch_" + std::to_string(count++) + "/";
  tensorflow::GraphDef graph;
  const auto add = [&](const std::string& type) {
    tensorflow::NodeDef* const node = graph.add_node();
    node->set_name(prefix + type);
    node->set_op(type);
    node->set_device("/device:CPU:0");
    return node;
  };
  tensorflow::NodeDef* const id = add("Placeholder");
  tensorflow::AddNodeAttr("dtype", tensorflow::DT_INT64, id);
  run.add_feed(id->name() + ":0");
  // Unlike a NoOp, a ControlTrigger also runs when its input lies in a branch that was not taken.
  tensorflow::NodeDef* const all = add("ControlTrigger");
  for (const std::string& name : wanted) all->add_input("^" + name);
  tensorflow::NodeDef* const watch = add("TfgoWatch");
  tensorflow::NodeDef* const unwatch = add("TfgoUnwatch");
  for (tensorflow::NodeDef* const node : {watch, unwatch}) {
    node->add_input(id->name());
    run.add_target(node->name());
  }
  unwatch->add_input("^" + all->name());
  return graph;
}

}  // namespace tfgo

#endif  // TFPLASMA_GO_TF_WATCH_H_
