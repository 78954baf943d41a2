// The ops under tfplasma.tensorflow's StagingArea and Barrier, which docs/staging.md describes.
// Saved graphs hold these definitions. An attribute with a default may be added at the end;
// nothing else may change.
//
// A handle is a string and not a resource, so that tf.function keeps every call in program order
// and tf.data can serialize it. A `producer` of 0 means none. A negative `timeout_ms` means none.

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

namespace tfplasma {
namespace {

using tensorflow::shape_inference::NoOutputs;
using tensorflow::shape_inference::ScalarShape;
using tensorflow::shape_inference::UnknownShape;

// Without a `queue_name`, the queue is the kernel's, and so the session's. With `owned_by_handle`,
// each run makes a new one, which lasts as long as its result.
REGISTER_OP("PlasmaStagingArea")
    .Output("handle: string")
    .Attr("component_types: list(type) >= 1")
    .Attr("shapes: list(shape) = []")
    .Attr("names: list(string) = []")  // Sorted.
    .Attr("capacity: int >= 0 = 0")
    .Attr("memory_limit: int >= 0 = 0")
    .Attr("queue_name: string = ''")
    .Attr("producers: int >= 0 = 0")
    .Attr("owned_by_handle: bool = false")
    .Attr("plasma_store_socket_name: string = ''")
    .SetIsStateful()
    .SetShapeFn(ScalarShape);

// `container` and `shared_name` are there for programs that inspect TensorFlow's node, and are
// ignored: loading a SavedModel rewrites every attribute called shared_name.
REGISTER_OP("PlasmaBarrier")
    .Output("handle: string")
    .Attr("component_types: list(type) >= 1")
    .Attr("shapes: list(shape) = []")
    .Attr("capacity: int = -1")
    .Attr("container: string = ''")
    .Attr("shared_name: string = ''")
    .Attr("queue_name: string = ''")
    .Attr("producers: int >= 0 = 0")
    .Attr("owned_by_handle: bool = false")
    .Attr("plasma_store_socket_name: string = ''")
    .SetIsStateful()
    .SetShapeFn(ScalarShape);

REGISTER_OP("PlasmaStage")
    .Input("handle: string")
    .Input("producer: int64")
    .Input("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(NoOutputs);

REGISTER_OP("PlasmaUnstage")
    .Input("handle: string")
    .Output("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(UnknownShape);

REGISTER_OP("PlasmaStagePeek")
    .Input("handle: string")
    .Input("index: int32")
    .Output("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(UnknownShape);

REGISTER_OP("PlasmaBarrierInsertMany")
    .Input("handle: string")
    .Input("producer: int64")
    .Input("keys: string")
    .Input("values: T")
    .Attr("T: type")
    .Attr("component_index: int")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(NoOutputs);

REGISTER_OP("PlasmaBarrierTakeMany")
    .Input("handle: string")
    .Input("num_elements: int32")
    .Output("indices: int64")
    .Output("keys: string")
    .Output("values: component_types")
    .Attr("component_types: list(type) >= 1")
    .Attr("allow_small_batch: bool = false")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(UnknownShape);

REGISTER_OP("PlasmaQueueSize")
    .Input("handle: string")
    .Output("size: int32")
    .Attr("incomplete: bool = false")
    .SetIsStateful()
    .SetShapeFn(ScalarShape);

REGISTER_OP("PlasmaQueueJoin")
    .Input("handle: string")
    .Output("producer: int64")
    .SetIsStateful()
    .SetShapeFn(ScalarShape);

// A `failure` that is not empty turns 'finish' into a failure of the producer.
REGISTER_OP("PlasmaQueueControl")
    .Input("handle: string")
    .Input("producer: int64")
    .Input("failure: string")
    .Attr("action: {'clear', 'close', 'close_and_cancel', 'delete', 'end_epoch', 'finish'}")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(NoOutputs);

// Each iterator reads one epoch. A barrier's elements are batches, after their indices and keys
// if `with_keys`.
REGISTER_OP("PlasmaQueueDataset")
    .Input("queue: string")
    .Input("batch_size: int64")
    .Output("handle: variant")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Attr("with_keys: bool = false")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetTypeConstructor(tensorflow::full_type::VariadicTensorContainer(tensorflow::TFT_DATASET,
                                                                       "output_types"))
    .SetShapeFn(ScalarShape);

}  // namespace
}  // namespace tfplasma
