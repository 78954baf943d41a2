// Applies TensorFlow's compatibility rules, which have no Python API, to two serialized OpLists.
//
// Usage: op_rules RELEASED TODAY. It prints each broken rule, and then exits with 1.

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "tensorflow/core/framework/op_def_util.h"

namespace {

tensorflow::OpList Read(const char* path) {
  std::ifstream file(path, std::ios::binary);
  tensorflow::OpList ops;
  if (!file || !ops.ParseFromIstream(&file)) {
    std::cerr << path << " is not an OpList\n";
    std::exit(2);
  }
  return ops;
}

absl::Status Check(const tensorflow::OpDef& released, const tensorflow::OpList& today) {
  for (const tensorflow::OpDef& op : today.op()) {
    if (op.name() != released.name()) continue;
    const absl::Status status = tensorflow::OpDefCompatible(released, op);
    return status.ok() ? tensorflow::OpDefAttrDefaultsUnchanged(released, op) : status;
  }
  return absl::NotFoundError("the op was removed");
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: op_rules RELEASED TODAY\n";
    return 2;
  }
  const tensorflow::OpList released = Read(argv[1]), today = Read(argv[2]);
  bool broken = false;
  for (const tensorflow::OpDef& op : released.op()) {
    if (const absl::Status status = Check(op, today); !status.ok()) {
      std::cerr << op.name() << ": " << status.message() << "\n";
      broken = true;
    }
  }
  return broken;
}
