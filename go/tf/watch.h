// Cancels one run of a session, for which TensorFlow has no call.
//
// A run that can be cancelled is called "watched", and has more kernels. TfgoWatch starts with the
// step and waits without holding a thread. TfgoUnwatch runs after everything that the caller asked
// for, and lets TfgoWatch finish. To cancel the run, TfgoWatch cancels the kernels that are
// waiting. If there are none, the step goes on to its end. TensorFlow then drops its results, so
// TfgoKeep has kept them, and the caller gets them all the same.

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

#include "shim.h"
#include "step_ledger.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/graph.pb.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/protobuf/config.pb.h"

namespace tfgo {

// One watched step.
class Watch {
 public:
  using Callback = std::function<void(bool cancel)>;

  // Ends the wait of TfgoWatch. Only the first call has an effect.
  void End(bool cancel) {
    std::unique_lock lock(mutex_);
    if (cancel_) return;
    cancel_ = cancel;
    const Callback callback = std::move(callback_);
    lock.unlock();
    if (callback) callback(cancel);
  }

  // Calls `callback` when the wait ends, or at once if it has.
  void OnEnd(Callback callback) {
    std::unique_lock lock(mutex_);
    if (!cancel_ && !callback_) {
      callback_ = std::move(callback);
      return;
    }
    const bool cancel = cancel_.value_or(false);
    lock.unlock();
    callback(cancel);
  }

  void Keep(std::vector<tensorflow::Tensor> results) {
    const std::lock_guard lock(mutex_);
    results_ = std::move(results);
  }

  // Follows the step's last kernel. Returns whether the step was cancelled, and its caller gets the
  // kept results.
  bool Finish() {
    End(false);
    const std::lock_guard lock(mutex_);
    return delivers_ = *cancel_ && results_ && !abandoned_;
  }

  // Says that the caller stops waiting. Returns false if it must not, because results are coming.
  bool Abandon() {
    const std::lock_guard lock(mutex_);
    return abandoned_ = !delivers_;
  }

  // Returns the results of a step that finished though it was cancelled.
  std::optional<std::vector<tensorflow::Tensor>> TakeResults() {
    const std::lock_guard lock(mutex_);
    return delivers_ ? std::move(results_) : std::nullopt;
  }

  Losses losses;  // It is set when the step ends.

 private:
  std::mutex mutex_;
  std::optional<bool> cancel_;
  Callback callback_;
  std::optional<std::vector<tensorflow::Tensor>> results_;
  bool delivers_ = false, abandoned_ = false;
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
    ended->End(false);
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
    const auto let_go = [watch] { watch->End(false); };
    tensorflow::CancellationManager* const step = context->cancellation_manager();
    const auto token = step->get_cancellation_token();
    if (!step->RegisterCallback(token, let_go)) let_go();
    watch->OnEnd(
        [context, step, token, &losses = watch->losses, done = std::move(done)](bool cancel) {
          step->TryDeregisterCallback(token);
          if (cancel) {
            tfgo_step_timed_out(context, &losses.takes, &losses.writes);
            StepLedger::Of(context)->TimedOut([&losses](Losses more) {
              losses = {losses.takes + more.takes, losses.writes + more.writes};
            });
            step->StartCancel();
          }
          done();
        });
  }
};

class KeepKernel final : public tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;

  bool IsExpensive() override { return false; }
  void Compute(tensorflow::OpKernelContext* context) override {
    std::vector<tensorflow::Tensor> results;
    for (int i = 1; i < context->num_inputs(); ++i) results.push_back(context->input(i));
    Watches().Find(context->input(0))->Keep(std::move(results));
  }
};

class UnwatchKernel final : public tensorflow::OpKernel {
 public:
  using OpKernel::OpKernel;

  bool IsExpensive() override { return false; }
  void Compute(tensorflow::OpKernelContext* context) override {
    if (!Watches().Find(context->input(0))->Finish()) return;
    tfgo_step_delivered(context);
    StepLedger::Of(context)->Delivered();
  }
};

using tensorflow::shape_inference::NoOutputs;
REGISTER_OP("TfgoWatch").Input("id: int64").SetIsStateful().SetShapeFn(NoOutputs);
REGISTER_OP("TfgoUnwatch").Input("id: int64").SetIsStateful().SetShapeFn(NoOutputs);
REGISTER_OP("TfgoKeep")
    .Input("id: int64")
    .Input("results: T")
    .Attr("T: list(type) >= 0")
    .SetIsStateful()
    .SetShapeFn(NoOutputs);
REGISTER_KERNEL_BUILDER(Name("TfgoKeep").Device(tensorflow::DEVICE_CPU), KeepKernel);
REGISTER_KERNEL_BUILDER(Name("TfgoWatch").Device(tensorflow::DEVICE_CPU), WatchKernel);
REGISTER_KERNEL_BUILDER(Name("TfgoUnwatch").Device(tensorflow::DEVICE_CPU), UnwatchKernel);

// Returns nodes that watch a run until the `wanted` nodes have run. It adds them to the targets of
// `run`, and adds a last feed, which takes the step's id. `types` are those of its fetches.
inline tensorflow::GraphDef WatchNodes(const std::vector<std::string>& wanted,
                                       const tensorflow::DataTypeVector& types,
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
  // A resource would tie TfgoKeep to its own device.
  if (std::count(types.begin(), types.end(), tensorflow::DT_RESOURCE) == 0) {
    tensorflow::NodeDef* const keep = add("TfgoKeep");
    tensorflow::AddNodeAttr("T", types, keep);
    keep->add_input(id->name());
    for (const std::string& fetch : run.fetch()) keep->add_input(fetch);
    all->add_input("^" + keep->name());
  }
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
