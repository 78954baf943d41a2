// This is the package's only C++ source file, because each one that includes TensorFlow's headers
// adds 15 s to a program's first build. The headers beside it hold the rest of the C++.

#include "shim.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "staging_kernels.h"
#include "tensorflow/c/c_api_internal.h"
#include "tensorflow/c/tf_status_helper.h"
#include "tensorflow/c/tf_tensor_internal.h"
#include "tensorflow/core/common_runtime/device_mgr.h"
#include "tensorflow/core/framework/tensor_util.h"
#include "watch.h"

namespace {

using tensorflow::Tensor;
using tensorflow::TensorShape;

Tensor& Unwrap(TF_Tensor* tensor) { return tensorflow::TensorFromInterface(tensor->tensor); }

TF_Tensor* Wrap(Tensor tensor) {
  return new TF_Tensor{new tensorflow::TensorInterface(std::move(tensor))};
}

bool Report(const absl::Status& outcome, TF_Status* status) {
  tsl::Set_TF_Status_from_Status(status, outcome);
  return outcome.ok();
}

bool BuildShape(const int64_t* dims, int rank, TensorShape& shape, TF_Status* status) {
  return Report(TensorShape::BuildTensorShape({dims, static_cast<size_t>(rank)}, &shape), status);
}

std::string NameOf(TF_Output output) {
  return absl::StrCat(TF_OperationName(output.oper), ":", output.index);
}

// Moves all the fetched tensors to `results`, or else none.
void HandOver(std::vector<Tensor>& fetched, TF_Tensor** results, TF_Status* status) {
  for (const Tensor& tensor : fetched) {
    if (tensor.IsInitialized()) continue;
    Report(absl::FailedPreconditionError("a fetched tensor is not initialized"), status);
    return;
  }
  for (Tensor& tensor : fetched) *results++ = Wrap(std::move(tensor));
}

// Whether the node runs one of tfplasma's kernels, which wait without blocking a thread.
bool WaitsAsynchronously(const tensorflow::Node& node) {
  const std::string& type = node.type_string();
  return absl::StartsWith(type, "Plasma") || type == "TensorToPlasma" || tfgo::IsStagingOp(type);
}

// Any stateful kernel that is not named here is assumed to block.
bool NeverBlocks(const tensorflow::Node& node) {
  const std::string& type = node.type_string();
  return !node.op_def().is_stateful() || WaitsAsynchronously(node) || type == "VarHandleOp" ||
         type == "ReadVariableOp";
}

// Whether `matches` is true of the operation, or of any that it depends on.
template <typename Predicate>
bool AnyAncestor(TF_Graph* graph, TF_Operation* operation, Predicate matches) {
  std::vector<bool> seen(graph->graph.num_node_ids());
  for (std::vector<const tensorflow::Node*> pending{&operation->node}; !pending.empty();) {
    const tensorflow::Node* const node = pending.back();
    pending.pop_back();
    if (!node->IsOp() || seen[node->id()]) continue;
    seen[node->id()] = true;
    if (matches(*node)) return true;
    for (const tensorflow::Edge* const edge : node->in_edges()) pending.push_back(edge->src());
  }
  return false;
}

}  // namespace

struct tfgo_step {
  int64_t id;
  std::vector<Tensor> feeds;
};

extern "C" {

TF_Tensor* tfgo_new_tensor(TF_DataType dtype, const int64_t* dims, int rank, void* data,
                           size_t size, TF_Status* status) {
  TensorShape shape;
  if (!BuildShape(dims, rank, shape, status)) return nullptr;
  const auto type = static_cast<tensorflow::DataType>(dtype);
  if (data != nullptr) {
    tensorflow::core::RefCountPtr<tensorflow::TensorBuffer> buffer(
        new TF_ManagedBuffer(data, size, [](void*, size_t, void*) {}, nullptr, false));
    return Wrap(Tensor(type, shape, std::move(buffer)));
  }
  Tensor tensor;
  if (!Report(Tensor::BuildTensor(type, shape, &tensor), status)) return nullptr;
  if (tensor.IsInitialized()) return Wrap(std::move(tensor));
  Report(absl::ResourceExhaustedError("no memory for a tensor of shape " + shape.DebugString()),
         status);
  return nullptr;
}

void tfgo_reshape(TF_Tensor* tensor, const int64_t* dims, int rank, TF_Status* status) {
  TensorShape shape;
  if (!BuildShape(dims, rank, shape, status)) return;
  const Tensor before = Unwrap(tensor);
  if (Unwrap(tensor).CopyFrom(before, shape)) return;
  Report(absl::InvalidArgumentError(absl::StrCat("cannot reshape ", before.shape().DebugString(),
                                                 " to ", shape.DebugString(),
                                                 ": the number of elements differs")),
         status);
}

void tfgo_serialize(TF_Tensor* tensor, TF_Buffer* proto, TF_Status* status) {
  tensorflow::TensorProto message;
  Unwrap(tensor).AsProtoTensorContent(&message);
  const size_t size = message.ByteSizeLong();
  if (size > INT32_MAX) {
    Report(absl::InvalidArgumentError("a tensor in a graph must be under 2 GiB"), status);
    return;
  }
  void* const bytes = new char[size];
  message.SerializeToArray(bytes, size);
  *proto = {bytes, size, [](void* data, size_t) { delete[] static_cast<char*>(data); }};
}

TF_Tensor* tfgo_share(TF_Tensor* tensor) { return Wrap(Unwrap(tensor)); }

bool tfgo_is_shared(TF_Tensor* tensor) {
  return !tensorflow::TensorCApi::Buffer(Unwrap(tensor))->RefCountIsOne();
}

bool tfgo_is_from_store(TF_Status* status) {
  return tsl::StatusFromTF_Status(status).GetPayload("tfplasma").has_value();
}

void tfgo_abandon(TF_OperationDescription* description) { delete description; }

int tfgo_consumers(TF_Graph* graph, TF_Output output, TF_Input* inputs, int capacity) {
  const tensorflow::mutex_lock lock(graph->mu);
  const int count = TF_OperationOutputNumConsumers(output);
  if (count > capacity) return count;
  TF_OperationOutputConsumers(output, inputs, capacity);
  std::sort(inputs, inputs + count, [](TF_Input a, TF_Input b) {
    return std::pair(a.oper->node.id(), a.index) < std::pair(b.oper->node.id(), b.index);
  });
  return count;
}

bool tfgo_fits_one_thread(TF_Graph* graph, TF_Operation* operation) {
  const tensorflow::mutex_lock lock(graph->mu);
  bool loops = false, waits = false;
  const auto blocks = [&](const tensorflow::Node& node) {
    loops |= node.IsNextIteration();
    waits |= WaitsAsynchronously(node);
    return !NeverBlocks(node);
  };
  if (AnyAncestor(graph, operation, blocks)) return false;
  // On one thread, what follows an asynchronous kernel runs inside its callback, so a loop around
  // one would nest deeper on the stack with each iteration.
  return !(loops && waits);
}

bool tfgo_writes_to_inputs(TF_Graph* graph) {
  const tensorflow::mutex_lock lock(graph->mu);
  const auto nodes = graph->graph.op_nodes();
  return std::any_of(nodes.begin(), nodes.end(), [graph](const tensorflow::Node* node) {
    return tfgo::RunsAny(node->def(), graph->graph.flib_def(), tfgo::WritesToInput);
  });
}

bool tfgo_has_effects(TF_Graph* graph, TF_Operation* operation) {
  const tensorflow::mutex_lock lock(graph->mu);
  return AnyAncestor(graph, operation, [graph](const tensorflow::Node& node) {
    return tfgo::RunsAny(node.def(), graph->graph.flib_def(), tfgo::HasEffect);
  });
}

int64_t tfgo_prepare(TF_Session* session, const TF_Output* feeds, int feed_count,
                     const TF_Output* fetches, int fetch_count, TF_Operation* const* targets,
                     int target_count, bool watched, bool on_caller, TF_Status* status) {
  if (!tensorflow::ExtendSessionGraphHelper(session, status)) return 0;
  tensorflow::CallableOptions run;
  if (on_caller) run.mutable_run_options()->set_inter_op_thread_pool(-1);
  std::vector<std::string> wanted;
  tensorflow::DataTypeVector types;
  for (int i = 0; i < feed_count; ++i) run.add_feed(NameOf(feeds[i]));
  for (int i = 0; i < fetch_count; ++i) {
    run.add_fetch(NameOf(fetches[i]));
    wanted.push_back(TF_OperationName(fetches[i].oper));
    types.push_back(tensorflow::BaseType(fetches[i].oper->node.output_type(fetches[i].index)));
  }
  for (int i = 0; i < target_count; ++i) {
    run.add_target(wanted.emplace_back(TF_OperationName(targets[i])));
  }
  if (watched) {
    // Only the session gets these nodes, so the user's graph and its exports stay as they were.
    tensorflow::GraphDef nodes = tfgo::WatchNodes(wanted, types, run);
    {
      const tensorflow::mutex_lock lock(session->graph->mu);
      *nodes.mutable_versions() = session->graph->graph.versions();
    }
    if (!Report(session->session->Extend(nodes), status)) return 0;
  }
  tensorflow::Session::CallableHandle handle = 0;
  Report(session->session->MakeCallable(run, &handle), status);
  return handle;
}

tfgo_step* tfgo_new_step(int64_t id) {
  if (id != 0) tfgo::Watches().Add(id);
  return new tfgo_step{id, {}};
}

void tfgo_feed(tfgo_step* step, TF_Tensor* tensor, bool copy) {
  step->feeds.push_back(copy ? tensorflow::tensor::DeepCopy(Unwrap(tensor)) : Unwrap(tensor));
}

void tfgo_run(tfgo_step* step, TF_Session* session, int64_t handle, TF_Tensor** results,
              TF_Status* status) {
  if (step->id != 0) step->feeds.emplace_back(step->id);
  std::vector<Tensor> fetched;
  absl::Status outcome = session->session->RunCallable(handle, step->feeds, &fetched, nullptr);
  if (!outcome.ok() && step->id != 0) {
    if (auto kept = tfgo::Watches().Find(step->id)->TakeResults()) {
      fetched = std::move(*kept);
      outcome = absl::OkStatus();
    }
  }
  if (Report(outcome, status)) HandOver(fetched, results, status);
}

void tfgo_losses(int64_t id, int* takes, int* writes) {
  const tfgo::Losses losses = tfgo::Watches().Find(id)->losses;
  *takes = losses.takes;
  *writes = losses.writes;
}

void tfgo_run_part(tfgo_step* step, TF_Session* session, const char* handle, const TF_Output* feeds,
                   const TF_Output* fetches, int fetch_count, TF_Tensor** results,
                   TF_Status* status) {
  std::vector<std::pair<std::string, Tensor>> fed;
  for (const Tensor& tensor : step->feeds) fed.emplace_back(NameOf(*feeds++), tensor);
  std::vector<std::string> wanted;
  for (int i = 0; i < fetch_count; ++i) wanted.push_back(NameOf(fetches[i]));
  std::vector<Tensor> fetched;
  if (Report(session->session->PRun(handle, fed, wanted, &fetched), status)) {
    HandOver(fetched, results, status);
  }
}

void tfgo_delete_step(tfgo_step* step) {
  if (step->id != 0) tfgo::Watches().Remove(step->id);
  delete step;
}

void tfgo_cancel(int64_t id) { tfgo::Watches().Find(id)->End(true); }

bool tfgo_abandon_step(int64_t id) { return tfgo::Watches().Find(id)->Abandon(); }

void tfgo_clear_resources(TF_Session* session, TF_Status* status) {
  const tensorflow::DeviceMgr* devices = nullptr;
  if (!Report(session->session->LocalDeviceManager(&devices), status)) return;
  for (tensorflow::Device* const device : devices->ListDevices()) device->ClearResourceMgr();
}

}  // extern "C"
