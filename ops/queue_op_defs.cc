// The ops under tfplasma.tensorflow's StagingArea and Barrier, which docs/staging.md describes.
// Saved graphs hold these definitions. An attribute with a default may be added at the end;
// nothing else may change.
//
// A handle is a string and not a resource, so that tf.function keeps every call in program order
// and tf.data can serialize it.

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"

namespace tfplasma {
namespace {

using tensorflow::shape_inference::NoOutputs;
using tensorflow::shape_inference::ScalarShape;
using tensorflow::shape_inference::UnknownShape;

REGISTER_OP("PlasmaStagingArea")
    .Output("handle: string")
    .Attr("component_types: list(type) >= 1")
    .Attr("shapes: list(shape) = []")
    .Attr("names: list(string) = []")
    .Attr("capacity: int >= 0 = 0")
    .Attr("memory_limit: int >= 0 = 0")
    .Attr("queue_name: string = ''")
    .Attr("producers: int >= 0 = 0")
    .Attr("owned_by_handle: bool = false")
    .Attr("plasma_store_socket_name: string = ''")
    .Attr("kind: {'area', 'sequence', 'latest', 'map'} = 'area'")
    .SetIsStateful()
    .SetShapeFn(ScalarShape)
    .Doc(R"doc(
Opens a staging area in a store, and creates it if need be.

It fails with InvalidArgument if the area exists with other components.

handle: Names the area to the other ops.
component_types: The dtype of each tensor of an element.
shapes: Their shapes, or none. A dimension may be unknown.
names: Their names in sorted order, or none. A nested element's are paths.
capacity: The most elements that it holds, or 0 for no limit.
memory_limit: The most bytes of tensors that it holds, or 0 for no limit.
queue_name: Shares it with all who use this name in the store. Without one it is the session's own.
producers: How many producers must finish for it to close, or 0.
owned_by_handle: Makes each run open it anew. One with no name then lasts as long as the handle.
plasma_store_socket_name: The store's socket. The default is $TFPLASMA_SOCKET, or the private store.
kind: Opens instead the queue of a tfplasma.Loader, a latest value, or a map staging area.
)doc");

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
    .Attr("expiry_ms: int >= 0 = 0")
    .SetIsStateful()
    .SetShapeFn(ScalarShape)
    .Doc(R"doc(
Opens a barrier in a store, and creates it if need be.

It fails with InvalidArgument if the barrier exists with other components.

handle: Names the barrier to the other ops.
component_types: The dtype of each component.
shapes: The full shape of each component for one key. The default is scalars.
capacity: Must be -1, as in TensorFlow's Barrier.
container: Ignored. It is there for programs that inspect TensorFlow's Barrier.
shared_name: Ignored likewise, because loading a SavedModel rewrites every attribute of this name.
queue_name: Shares it with all who use this name in the store. Without one it is the session's own.
producers: How many producers must finish for it to close, or 0.
owned_by_handle: Makes each run open it anew. One with no name then lasts as long as the handle.
plasma_store_socket_name: The store's socket. The default is $TFPLASMA_SOCKET, or the private store.
expiry_ms: Drops each key that is still incomplete after this long. With 0, none is dropped.
)doc");

REGISTER_OP("PlasmaStage")
    .Input("handle: string")
    .Input("producer: int64")
    .Input("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(NoOutputs)
    .Doc(R"doc(
Adds an element to a staging area, once there is room.

It fails with Cancelled if the area is closed, and with ResourceExhausted if the element could never
fit.

handle: The result of PlasmaStagingArea.
producer: The result of PlasmaQueueJoin, or 0 for none.
values: The element's tensors.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
)doc");

REGISTER_OP("PlasmaUnstage")
    .Input("handle: string")
    .Output("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .Attr("epoch_reader: int = 0")
    .SetIsStateful()
    .SetShapeFn(UnknownShape)
    .Doc(R"doc(
Waits for the oldest element of a staging area, and removes it.

It fails with OutOfRange once the area is closed and empty, and with Aborted once it is empty after
a producer has failed. If it fails, nothing is removed.

handle: The result of PlasmaStagingArea.
values: The element's tensors, usually with no copy.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
epoch_reader: If it is not 0, the op is a reader with this number, and fails once with OutOfRange at
  the end of each epoch.
)doc");

REGISTER_OP("PlasmaStagePeek")
    .Input("handle: string")
    .Input("index: int32")
    .Output("values: dtypes")
    .Attr("dtypes: list(type) >= 1")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(UnknownShape)
    .Doc(R"doc(
Waits for an element of a staging area, and leaves it there.

It fails as PlasmaUnstage does.

handle: The result of PlasmaStagingArea.
index: The element's position. The oldest is 0.
values: The element's tensors.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
)doc");

REGISTER_OP("PlasmaBarrierInsertMany")
    .Input("handle: string")
    .Input("producer: int64")
    .Input("keys: string")
    .Input("values: T")
    .Attr("T: type")
    .Attr("component_index: int")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(NoOutputs)
    .Doc(R"doc(
Gives each key of a barrier its row of one component, all or none.

It fails with InvalidArgument if a key has the component already, and with Cancelled if the barrier
is closed and a key is new.

handle: The result of PlasmaBarrier.
producer: The result of PlasmaQueueJoin, or 0 for none.
keys: A vector of keys.
values: A row for each key.
component_index: Which component the rows are.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
)doc");

REGISTER_OP("PlasmaBarrierTakeMany")
    .Input("handle: string")
    .Input("num_elements: int32")
    .Output("indices: int64")
    .Output("keys: string")
    .Output("values: component_types")
    .Attr("component_types: list(type) >= 1")
    .Attr("allow_small_batch: bool = false")
    .Attr("timeout_ms: int = -1")
    .Attr("wait_for_incomplete: bool = false")
    .Attr("epoch_reader: int = 0")
    .Attr("up_to: bool = false")
    .SetIsStateful()
    .SetShapeFn(UnknownShape)
    .Doc(R"doc(
Waits for complete keys of a barrier, and removes them.

It fails with OutOfRange if the barrier is closed and has too few, and with Aborted if it has too
few after a producer has failed. If it fails, nothing is removed.

handle: The result of PlasmaBarrier.
num_elements: How many keys to take.
indices: Orders the keys by when they were first inserted.
keys: The keys that were taken.
values: A tensor for each component, with a row for each key.
allow_small_batch: Takes fewer keys once the barrier is closed.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
wait_for_incomplete: Makes a small batch wait for a closed barrier's incomplete keys.
epoch_reader: If it is not 0, the op is a reader with this number, and fails once with OutOfRange at
  the end of each epoch.
up_to: Waits for only one complete key, and takes as many as there are up to `num_elements`.
)doc");

REGISTER_OP("PlasmaBarrierRemove")
    .Input("handle: string")
    .Input("keys: string")
    .Output("removed: int32")
    .SetIsStateful()
    .SetShapeFn(ScalarShape)
    .Doc(R"doc(
Drops some keys of a barrier, whether or not they are complete. It ignores unknown keys.

handle: The result of PlasmaBarrier.
keys: A vector of keys.
removed: How many of them the barrier had.
)doc");

REGISTER_OP("PlasmaQueueSize")
    .Input("handle: string")
    .Output("size: int32")
    .Attr("incomplete: bool = false")
    .SetIsStateful()
    .SetShapeFn(ScalarShape)
    .Doc(R"doc(
Counts what is in a staging area or a barrier.

handle: The result of PlasmaStagingArea or PlasmaBarrier.
size: The number of elements, or of complete keys.
incomplete: Counts a barrier's incomplete keys instead.
)doc");

REGISTER_OP("PlasmaQueueJoin")
    .Input("handle: string")
    .Output("producer: int64")
    .SetIsStateful()
    .SetShapeFn(ScalarShape)
    .Doc(R"doc(
Makes this process a producer of a staging area or a barrier.

It fails with Cancelled if the queue is closed, and with FailedPrecondition if it has all its
producers.

handle: The result of PlasmaStagingArea or PlasmaBarrier.
producer: The new producer's number.
)doc");

REGISTER_OP("PlasmaQueueControl")
    .Input("handle: string")
    .Input("producer: int64")
    .Input("failure: string")
    .Attr(
        "action: {'clear', 'close', 'close_and_cancel', 'delete', 'end_epoch', 'finish', "
        "'check_open'}")
    .Attr("timeout_ms: int = -1")
    .SetIsStateful()
    .SetShapeFn(NoOutputs)
    .Doc(R"doc(
Changes the state of a staging area or a barrier.

handle: The result of PlasmaStagingArea or PlasmaBarrier.
producer: The result of PlasmaQueueJoin, or 0 for none.
failure: If it is not empty, 'finish' reports this as the producer's failure.
action: What to do. 'check_open' only fails with Cancelled if the queue is closed.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
)doc");

REGISTER_OP("PlasmaQueueDataset")
    .Input("queue: string")
    .Input("batch_size: int64")
    .Output("handle: variant")
    .Attr("output_types: list(type) >= 1")
    .Attr("output_shapes: list(shape) >= 1")
    .Attr("with_keys: bool = false")
    .Attr("timeout_ms: int = -1")
    .Attr("reader: int = 0")
    .Attr("cardinality: int = -2")
    .SetIsStateful()
    .SetTypeConstructor(tensorflow::full_type::VariadicTensorContainer(tensorflow::TFT_DATASET,
                                                                       "output_types"))
    .SetShapeFn(ScalarShape)
    .Doc(R"doc(
Makes a dataset of a staging area's elements, or of a barrier's batches.

Each iterator reads one epoch. A read fails with Aborted if a producer has failed, and with
Unavailable if the store has gone or was restarted. An iterator on a GPU uploads each element there.

queue: The result of PlasmaStagingArea or PlasmaBarrier.
batch_size: The keys in each batch of a barrier. For a staging area it is 1.
handle: The dataset.
with_keys: Starts each batch of a barrier with its indices and its keys.
timeout_ms: How long to wait before failing with DeadlineExceeded. A negative value waits for ever.
reader: Tells the store which of this process's datasets are the same reader.
cardinality: The number of elements in each epoch, or -2 if that is not known.
)doc");

}  // namespace
}  // namespace tfplasma
