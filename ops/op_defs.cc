// Saved graphs hold these definitions. An attribute with a default may be added at the end;
// nothing else may change.

#include <vector>

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace tfplasma {
namespace {

using tensorflow::shape_inference::InferenceContext;
using tensorflow::shape_inference::ShapeHandle;

absl::Status LastInputIsScalar(InferenceContext* c) {
  ShapeHandle unused;
  return c->WithRank(c->input(c->num_inputs() - 1), 0, &unused);
}

absl::Status FlatShape(InferenceContext* c) {
  c->set_output(0, c->Vector(InferenceContext::kUnknownDim));
  return LastInputIsScalar(c);
}

absl::Status DeclaredShapes(InferenceContext* c) {
  std::vector<tensorflow::PartialTensorShape> shapes;
  TF_RETURN_IF_ERROR(c->GetAttr("shapes", &shapes));
  if (shapes.empty()) shapes.resize(c->num_outputs());
  if (shapes.size() != static_cast<size_t>(c->num_outputs())) {
    return absl::InvalidArgumentError("`shapes` must be empty, or have one shape for each dtype");
  }
  for (int i = 0; i < c->num_outputs(); ++i) {
    ShapeHandle shape;
    TF_RETURN_IF_ERROR(c->MakeShapeFromPartialTensorShape(shapes[i], &shape));
    c->set_output(i, shape);
  }
  return LastInputIsScalar(c);
}

REGISTER_OP("TensorToPlasma")
    .Input("input_tensor: dtypes")
    .Input("plasma_object_id: string")
    .Attr("dtypes: list(type) >= 1")
    .Attr("plasma_store_socket_name: string = ''")
    .Attr("plasma_manager_socket_name: string = ''")
    .Attr("pin: bool = false")
    .SetIsStateful()
    .SetShapeFn(LastInputIsScalar)
    .Doc(R"doc(
Stores a list of tensors as one sealed object.

Fails with `AlreadyExists` if the id is taken, `ResourceExhausted` if the store is full, and
`Unavailable` if there is no store.

input_tensor: The tensors to store. Quantized types, resources and variants cannot be stored.
plasma_object_id: A scalar of 20 bytes that names no object yet.
dtypes: The type of each tensor.
plasma_store_socket_name: The store's socket. If empty, $TFPLASMA_SOCKET or else the private store
  of the process in which the kernel runs.
plasma_manager_socket_name: Ignored. Programs written for early Plasma pass it.
pin: Whether to keep the object from eviction until it is unpinned or deleted.
)doc");

REGISTER_OP("PlasmaToTensor")
    .Input("plasma_object_id: string")
    .Output("tensor: dtype")
    .Attr("dtype: type")
    .Attr("plasma_store_socket_name: string = ''")
    .Attr("plasma_manager_socket_name: string = ''")
    .Attr("timeout_ms: int = -1")
    .Attr("copy: bool = false")
    .Attr("delete: bool = false")
    .SetIsStateful()
    .SetShapeFn(FlatShape)
    .Doc(R"doc(
Waits for an object, and returns its tensors joined as one flat vector, with no copy.

Fails with `InvalidArgument` if the object does not hold tensors of the type asked for,
`DeadlineExceeded` after the timeout, and `Unavailable` if there is no store.

plasma_object_id: A scalar of 20 bytes that names the object.
tensor: The values of all the object's tensors, in order. Unless it is a copy, it holds the object.
dtype: The type of every tensor in the object.
plasma_store_socket_name: As in `TensorToPlasma`.
plasma_manager_socket_name: Ignored. Programs written for early Plasma pass it.
timeout_ms: How many milliseconds to wait. If negative, until the run is cancelled.
copy: Whether to return a private copy, which does not hold the object.
delete: Whether to delete the object after a successful read. The result stays valid.
)doc");

REGISTER_OP("PlasmaToTensors")
    .Input("plasma_object_id: string")
    .Output("tensors: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("plasma_store_socket_name: string = ''")
    .Attr("timeout_ms: int = -1")
    .Attr("copy: bool = false")
    .Attr("delete: bool = false")
    .Attr("shapes: list(shape) = []")
    .SetIsStateful()
    .SetShapeFn(DeclaredShapes)
    .Doc(R"doc(
Waits for an object, and returns its tensors with their shapes.

Fails as `PlasmaToTensor` does, and with `InvalidArgument` if the number of tensors or their
shapes are not those asked for.

plasma_object_id: A scalar of 20 bytes that names the object.
tensors: The object's tensors. Those that are not copies hold the object.
dtypes: The type of each tensor in the object.
plasma_store_socket_name: As in `TensorToPlasma`.
timeout_ms: How many milliseconds to wait. If negative, until the run is cancelled.
copy: Whether to return private copies, which do not hold the object.
delete: Whether to delete the object after a successful read. The results stay valid.
shapes: If not empty, the static shape of each result, which is checked at run time.
)doc");

}  // namespace
}  // namespace tfplasma
