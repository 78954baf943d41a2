// The ops of map staging areas and of latest values, which docs/sharing.md describes. Saved graphs
// hold these definitions. An attribute with a default may be added at the end; nothing else may
// change.

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

namespace tfplasma {
namespace {

absl::Status ScalarAndUnknownShapes(tensorflow::shape_inference::InferenceContext* context) {
  TF_RETURN_IF_ERROR(tensorflow::shape_inference::UnknownShape(context));
  context->set_output(0, context->Scalar());
  return absl::OkStatus();
}

REGISTER_OP("PlasmaMapStage")
    .Input("handle: string")
    .Input("key: int64")
    .Input("indices: int32")
    .Input("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(tensorflow::shape_inference::NoOutputs)
    .Doc(R"doc(
Gives a key of a map staging area some or all of its components, once there is room.

It fails with InvalidArgument if an incomplete key has one of them already, and with
ResourceExhausted if they could never fit.

handle: The result of PlasmaStagingArea, of kind 'map'.
key: The element's key.
indices: The component of each value, in rising order.
values: The tensors.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
)doc");

REGISTER_OP("PlasmaMapUnstage")
    .Input("handle: string")
    .Input("key: int64")
    .Input("indices: int32")
    .Output("taken_key: int64")
    .Output("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("by_key: bool = true")
    .Attr("peek: bool = false")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(ScalarAndUnknownShapes)
    .Doc(R"doc(
Waits for a complete key of a map staging area, and removes some or all of its components.

It fails with InvalidArgument if one of them has been removed already.

handle: The result of PlasmaStagingArea, of kind 'map'.
key: The key to wait for.
indices: The components to take, in rising order.
taken_key: The key that was found.
values: Its tensors, usually with no copy.
by_key: If it is false, the op ignores `key` and takes the smallest.
peek: Leaves the components in the area.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
)doc");

REGISTER_OP("PlasmaPublish")
    .Input("handle: string")
    .Input("values: dtypes")
    .Output("version: int64")
    .Attr("dtypes: list(type) >= 1")
    .SetIsStateful()
    .SetShapeFn(tensorflow::shape_inference::ScalarShape)
    .Doc(R"doc(
Makes some tensors the next version of a latest value.

It fails with ResourceExhausted if the store has no room for them.

handle: The result of PlasmaStagingArea, of kind 'latest'.
values: The tensors.
version: Their version, counted from 1.
)doc");

REGISTER_OP("PlasmaLatest")
    .Input("handle: string")
    .Input("after: int64")
    .Output("version: int64")
    .Output("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(ScalarAndUnknownShapes)
    .Doc(R"doc(
Reads the newest version of a latest value.

It fails with InvalidArgument if that does not have the handle's components.

handle: The result of PlasmaStagingArea, of kind 'latest'.
after: The op waits for a version above this one.
version: The version that was read.
values: Its tensors, usually with no copy.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
)doc");

}  // namespace
}  // namespace tfplasma
