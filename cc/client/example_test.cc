// The example in docs/cc.md.

#include "cc/client/client.h"
#include "cc/client/tensors.h"
#include "cc/client/testing/store_fixture.h"

namespace {

tfplasma::Result<std::string> RoundTrip(const std::string& socket, const tfplasma::ObjectId& id) {
  tfplasma::Client client(socket);
  const tfplasma::TensorView matrix{tfplasma::DType::kUint8, {2, 3}, "abcdef"};
  TFPLASMA_RETURN_IF_ERROR(PutTensors(client, id, {matrix}));

  auto buffer = client.Get(id, tfplasma::Wait::Milliseconds(500));  // Holds the object.
  if (!buffer.ok()) return buffer.status();
  auto stored = ReadTensors(*buffer);  // Views, valid as long as the buffer.
  if (!stored.ok()) return stored.status();
  return std::string(stored->tensors[0].bytes);
}

using Example = tfplasma::StoreTest;

TEST_F(Example, ReadsWhatItWrote) {
  auto bytes = RoundTrip(socket_, tfplasma::Id(1));
  ASSERT_TRUE(bytes.ok()) << bytes.status().message();
  EXPECT_EQ(*bytes, "abcdef");
}

}  // namespace
