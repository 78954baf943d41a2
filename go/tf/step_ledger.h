// Keeps a run that times out from losing what it took from a queue. The op library uses it too.
//
// TensorFlow drops the results of a run that has timed out, even if every kernel has finished. So a
// kernel that takes an element enters it in its step's ledger, which gives it back if the step ends
// that way. That is right only if nothing in the step has acted on the element. A kernel cannot see
// its consumers, so a pass over each run's graph tells it.

#ifndef TFPLASMA_GO_TF_STEP_LEDGER_H_
#define TFPLASMA_GO_TF_STEP_LEDGER_H_

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "effects.h"
#include "tensorflow/core/common_runtime/optimization_registry.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/graph/graph.h"

namespace tfgo {

// What a step's timeout could not undo.
struct Losses {
  int takes = 0;   // These elements were consumed.
  int writes = 0;  // These puts took effect.
};

// All of it is thread-safe. It is settled when its step ends.
class StepLedger {
 public:
  using Report = std::function<void(Losses)>;

  // Returns the ledger of the context's step, which it starts if need be.
  static std::shared_ptr<StepLedger> Of(tensorflow::OpKernelContext* context) {
    tensorflow::ScopedStepContainer* const step = context->step_container();
    if (step == nullptr) return std::make_shared<StepLedger>();
    std::unique_lock lock(Open().mutex);
    std::shared_ptr<StepLedger>& entry = Open().ledgers[step];
    if (entry != nullptr) return entry;
    const auto ledger = entry = std::make_shared<StepLedger>();
    lock.unlock();
    step->Create(context->resource_manager(), "ledger", new StepEnd(step)).IgnoreError();
    return ledger;
  }

  // Has `finish` called when the step ends, with true if the take must be undone.
  void AddUndoable(std::function<void(bool undo)> finish) {
    const std::lock_guard lock(mutex_);
    undoable_.push_back(std::move(finish));
  }

  void AddLasting(Losses more) {
    const std::lock_guard lock(mutex_);
    lasting_ = {lasting_.takes + more.takes, lasting_.writes + more.writes};
  }

  // Says that the step's results will be dropped because time ran out. If something cannot be
  // undone, the first `report` is told.
  void TimedOut(Report report) {
    const std::lock_guard lock(mutex_);
    if (!report_) report_ = std::move(report);
  }

  // Says that the caller gets the step's results after all.
  void Delivered() {
    const std::lock_guard lock(mutex_);
    delivered_ = true;
  }

  // Returns true only the first time.
  bool ClaimDeadlineWatch() {
    const std::lock_guard lock(mutex_);
    return !std::exchange(deadline_is_watched_, true);
  }

 private:
  struct OpenLedgers {
    std::mutex mutex;
    std::unordered_map<const void*, std::shared_ptr<StepLedger>> ledgers;
  };

  // TensorFlow destroys it when the step ends, before the run returns.
  class StepEnd final : public tensorflow::ResourceBase {
   public:
    explicit StepEnd(const void* step) : step_(step) {}
    ~StepEnd() override {
      std::unique_lock lock(Open().mutex);
      const auto entry = Open().ledgers.extract(step_);
      lock.unlock();
      entry.mapped()->Settle();
    }
    std::string DebugString() const override { return "the end of a step"; }

   private:
    const void* const step_;
  };

  static OpenLedgers& Open() {
    static auto& open = *new OpenLedgers;  // Never destroyed: steps may outlast main.
    return open;
  }

  void Settle() {
    std::unique_lock lock(mutex_);
    auto undoable = std::exchange(undoable_, {});
    const Report report = delivered_ ? nullptr : report_;
    const Losses losses = lasting_;
    lock.unlock();
    // The last goes back first, so that a queue keeps its order.
    for (; !undoable.empty(); undoable.pop_back()) undoable.back()(report != nullptr);
    if (report && losses.takes + losses.writes > 0) report(losses);
  }

  std::mutex mutex_;
  std::vector<std::function<void(bool)>> undoable_;
  Losses lasting_;
  Report report_;  // It is set once the step has timed out.
  bool delivered_ = false;
  bool deadline_is_watched_ = false;
};

// What the pass has found out about a kernel.
enum class Role {
  kUnwatched,  // No timeout can drop its results.
  kLasting,    // It writes, or the step may act on what it takes.
  kUndoable,   // The step only computes with what it takes, and returns that.
  kOnlyWait,   // It is undoable, and no other kernel of the step uses a queue.
};

inline constexpr char kRoleAttribute[] = "_tfplasma_role";
inline constexpr char kRoleSuffix[] = "/_role_";

inline std::string_view NameBeforeRole(std::string_view name) {
  return name.substr(0, name.find(kRoleSuffix));
}

inline Role RoleOf(const tensorflow::OpKernelConstruction& construction) {
  const auto& attributes = construction.def().attr();
  const auto found = attributes.find(kRoleAttribute);
  return found == attributes.end() ? Role::kUnwatched : static_cast<Role>(found->second.i());
}

// Gives a role to each node for whose type kIsOurs is true.
template <bool (*kIsOurs)(std::string_view type)>
class RolePass final : public tensorflow::GraphOptimizationPass {
 public:
  absl::Status Run(const tensorflow::GraphOptimizationPassOptions& options) override {
    if (options.graph == nullptr || options.flib_def == nullptr) return absl::OkStatus();
    std::vector<tensorflow::Node*> ours;
    int users = 0, timeouts = 0;
    for (tensorflow::Node* const node : (*options.graph)->op_nodes()) {
      if (kIsOurs(node->type_string())) ours.push_back(node);
      users += OnlyReadsAQueue(node->type_string()) || kIsOurs(node->type_string());
      timeouts += HasTimeout(*node);
    }
    for (tensorflow::Node* const node : ours) {
      // A function's results go on to its caller, which may do anything with them.
      if (options.is_function_graph && timeouts == HasTimeout(*node)) continue;
      Role role = Role::kLasting;
      if (!options.is_function_graph && OnlyReadsAQueue(node->type_string()) &&
          !IsActedOn(*node, *options.flib_def)) {
        role = users == 1 ? Role::kOnlyWait : Role::kUndoable;
        // A session shares one kernel among all its runs of a node with this name.
        node->set_name(node->name() + kRoleSuffix + std::to_string(static_cast<int>(role)));
      }
      node->AddAttr(kRoleAttribute, static_cast<int>(role));
    }
    return absl::OkStatus();
  }

 private:
  static bool OnlyReadsAQueue(std::string_view type) {
    return IsOneOf(type, {"PlasmaUnstage", "PlasmaBarrierTakeMany", "PlasmaMapUnstage",
                          "PlasmaStagePeek", "PlasmaLatest", "PlasmaQueueSize", "PlasmaToTensor",
                          "PlasmaToTensors", "Unstage", "StagePeek", "StageSize"});
  }

  static bool HasTimeout(const tensorflow::Node& node) {
    const tensorflow::AttrValue* const timeout = node.attrs().Find("timeout_ms");
    return timeout != nullptr && timeout->i() >= 0;
  }

  // A loop counts too, because to keep all that it takes could fill the store.
  static bool IsActedOn(const tensorflow::Node& take,
                        const tensorflow::FunctionLibraryDefinition& library) {
    std::set<const tensorflow::Node*> seen;
    for (std::vector<const tensorflow::Node*> pending{&take}; !pending.empty();) {
      const tensorflow::Node& node = *pending.back();
      pending.pop_back();
      if (!node.IsOp() || !seen.insert(&node).second) continue;
      const std::string& type = node.type_string();
      const bool is_harmless = OnlyReadsAQueue(type) || absl::StartsWith(type, "Tfgo");
      if (node.IsNextIteration() || (!is_harmless && RunsAny(node.def(), library, HasEffect))) {
        return true;
      }
      for (const tensorflow::Node* const consumer : node.out_nodes()) pending.push_back(consumer);
    }
    return false;
  }
};

}  // namespace tfgo

#endif  // TFPLASMA_GO_TF_STEP_LEDGER_H_
