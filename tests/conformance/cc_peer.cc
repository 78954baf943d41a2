// Does with the C++ client what gopeer does with Go's.

#include <cstdlib>
#include <iostream>
#include <utility>

#include "cc/client/client.h"
#include "cc/client/tensors.h"

namespace {

void Require(const tfplasma::Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << "\n";
  std::exit(1);
}

}  // namespace

int main(int, char** argv) {
  using tfplasma::Grouping;
  using tfplasma::ObjectId;
  tfplasma::Client client(argv[1]);
  auto buffer = client.Get(*ObjectId::FromBytes(argv[3]));
  Require(buffer.status());
  auto stored = ReadTensors(*buffer);
  Require(stored.status());
  for (const auto& tensor : stored->tensors) {
    std::cout << "[\"" << DTypeName(tensor.dtype) << "\", [";
    const char* comma = "";
    for (const int64_t size : tensor.shape) std::cout << std::exchange(comma, ",") << size;
    std::cout << "]]\n";
  }
  const Grouping grouping = std::string_view(argv[2]) == "list" ? Grouping::kList : Grouping::kLone;
  Require(PutTensors(client, *ObjectId::FromBytes(argv[4]), stored->tensors, grouping));
}
