// Says what a node of a graph may do besides computing its outputs. The op library uses it too.

#ifndef TFPLASMA_GO_TF_EFFECTS_H_
#define TFPLASMA_GO_TF_EFFECTS_H_

#include <algorithm>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "tensorflow/core/framework/function.h"
#include "tensorflow/core/framework/node_def.pb.h"
#include "tensorflow/core/framework/op_def.pb.h"

namespace tfgo {

inline bool IsOneOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Whether the op's kernel overwrites an input, even one that other tensors share.
inline bool WritesToInput(const tensorflow::OpDef& op) {
  return absl::StartsWith(op.name(), "Inplace") ||
         absl::StartsWith(op.name(), "LookupTableImport") || absl::StrContains(op.name(), "PyFunc");
}

// Whether the op may change something that outlasts the run: a variable, a queue, a file, or the
// position of a random generator. A stateful op that is not named here is assumed to.
inline bool HasEffect(const tensorflow::OpDef& op) {
  const auto is_reference = [](const auto& input) { return input.is_ref(); };
  if (WritesToInput(op)) return true;
  if (!op.is_stateful()) {
    return std::any_of(op.input_arg().begin(), op.input_arg().end(), is_reference);
  }
  // The last ones only call functions.
  return !IsOneOf(op.name(),
                  {"_Arg", "_Retval", "Assert", "VariableV2", "VarHandleOp", "ReadVariableOp",
                   "_ReadVariablesOp", "DisableCopyOnRead", "VariableShape", "ResourceGather",
                   "ResourceGatherNd", "HashTableV2", "LookupTableFindV2", "LookupTableSizeV2",
                   "StatefulPartitionedCall", "If", "Case", "While", "XlaCallModule"});
}

// Whether `matches` is true of the op of `node`, or of any op in the functions that it calls.
template <typename Predicate>
bool RunsAny(const tensorflow::NodeDef& node, const tensorflow::FunctionLibraryDefinition& library,
             Predicate matches) {
  std::set<std::string> seen;
  for (std::vector<const tensorflow::NodeDef*> pending{&node}; !pending.empty();) {
    const tensorflow::NodeDef& next = *pending.back();
    pending.pop_back();
    std::vector<std::string> called{next.op()};
    for (const auto& [name, value] : next.attr()) {
      if (value.has_func()) called.push_back(value.func().name());
      for (const auto& function : value.list().func()) called.push_back(function.name());
    }
    for (const std::string& name : called) {
      const tensorflow::OpDef* op = nullptr;
      if (!seen.insert(name).second) continue;
      if (const tensorflow::FunctionDef* const function = library.Find(name)) {
        for (const tensorflow::NodeDef& inner : function->node_def()) pending.push_back(&inner);
      } else if (!library.LookUpOpDef(name, &op).ok() || matches(*op)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace tfgo

#endif  // TFPLASMA_GO_TF_EFFECTS_H_
