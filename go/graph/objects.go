//go:build cgo

package graph

import (
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// ID returns a constant that names the object id.
func ID(scope *op.Scope, id plasma.ObjectID) tf.Output { return op.Const(onHost(scope), string(id[:])) }

// IDPlaceholder returns an input that names an object. Feed it an IDTensor.
func IDPlaceholder(scope *op.Scope) tf.Output {
	return op.Placeholder(onHost(scope), tf.String, op.PlaceholderShape(tf.ScalarShape()))
}

// IDTensor returns the string scalar by which the ops name the object id. It fails as tf.NewTensor does.
func IDTensor(id plasma.ObjectID) (*tf.Tensor, error) { return tf.NewTensor(string(id[:])) }

// WriteOptions says how to write an object.
type WriteOptions struct {
	// Socket is the path of the store's socket. If it is empty, the op uses the DefaultSocket of the
	// process that runs the graph.
	Socket string
	// Pin keeps the object from eviction until it is unpinned or deleted.
	Pin bool
}

// ReadOptions says how to read an object.
type ReadOptions struct {
	// Socket is as in WriteOptions.
	Socket string
	// Timeout limits the wait for the object. Zero means no limit.
	Timeout time.Duration
	// Copy makes the results private copies, which do not hold the object.
	Copy bool
	// Delete deletes the object once it is read. The results stay valid.
	Delete bool
}

func (o ReadOptions) attrs() attrs {
	return attrs{socketAttr: o.Socket, "timeout_ms": milliseconds(o.Timeout), "copy": o.Copy, "delete": o.Delete}
}

// TensorToPlasma returns an operation that stores the tensors as one sealed object under id, a string
// scalar. A run fails with tf.AlreadyExists if the id is in use, and with tf.ResourceExhausted if the
// store has no room.
func TensorToPlasma(scope *op.Scope, tensors []tf.Output, id tf.Output, options WriteOptions) *tf.Operation {
	attributes := attrs{socketAttr: options.Socket, "pin": options.Pin}
	return addPlasmaOp(scope, "TensorToPlasma", attributes, tf.OutputList(tensors), id)
}

// PlasmaToTensor adds an operation that waits for the object id, and returns its tensors joined as one
// vector of dtype, with no copy. A run fails with tf.DeadlineExceeded after the Timeout, and with
// tf.InvalidArgument if the object holds another type.
func PlasmaToTensor(scope *op.Scope, id tf.Output, dtype tf.DataType, options ReadOptions) tf.Output {
	attributes := options.attrs()
	attributes["dtype"] = dtype
	return addPlasmaOp(scope, "PlasmaToTensor", attributes, id).Output(0)
}

// PlasmaToTensors is like PlasmaToTensor, but returns an output for each component, with that
// component's static shape. A run fails with tf.InvalidArgument if the object's tensors do not fit them.
func PlasmaToTensors(scope *op.Scope, id tf.Output, components []Component, options ReadOptions) []tf.Output {
	attributes := options.attrs()
	attributes["dtypes"], attributes["shapes"] = dtypesOf(components), shapesOf(components)
	return padded(addPlasmaOp(scope, "PlasmaToTensors", attributes, id), len(components))
}
