//go:build cgo

package graph

import (
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// ID adds a constant that names an object.
func ID(scope *op.Scope, id plasma.ObjectID) tf.Output { return op.Const(scope, string(id[:])) }

// IDPlaceholder adds an input that names an object. Feed it an IDTensor.
func IDPlaceholder(scope *op.Scope) tf.Output {
	return op.Placeholder(scope, tf.String, op.PlaceholderShape(tf.ScalarShape()))
}

// IDTensor makes the string scalar by which the ops name an object.
func IDTensor(id plasma.ObjectID) (*tf.Tensor, error) { return tf.NewTensor(string(id[:])) }

// WriteOptions says how to write an object.
type WriteOptions struct {
	// Socket is the store's. If empty, it is the DefaultSocket of the process that runs the graph.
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
	// Copy returns private memory, which does not hold the object.
	Copy bool
	// Delete deletes the object once it is read. The results stay valid.
	Delete bool
}

func (o ReadOptions) attrs() attrs {
	return attrs{socketAttr: o.Socket, "timeout_ms": milliseconds(o.Timeout), "copy": o.Copy, "delete": o.Delete}
}

// TensorToPlasma stores the tensors as one sealed object, under an id that is not in use.
func TensorToPlasma(scope *op.Scope, tensors []tf.Output, id tf.Output, options WriteOptions) *tf.Operation {
	return addPlasmaOp(scope, "TensorToPlasma", attrs{socketAttr: options.Socket, "pin": options.Pin}, tf.OutputList(tensors), id)
}

// PlasmaToTensor waits for an object, and returns its tensors joined as one vector, with no copy.
func PlasmaToTensor(scope *op.Scope, id tf.Output, dtype tf.DataType, options ReadOptions) tf.Output {
	attributes := options.attrs()
	attributes["dtype"] = dtype
	return addPlasmaOp(scope, "PlasmaToTensor", attributes, id).Output(0)
}

// PlasmaToTensors waits for an object, and returns its tensors with no copy. They have the
// components' static shapes, and a run fails if the object's differ.
func PlasmaToTensors(scope *op.Scope, id tf.Output, components []Component, options ReadOptions) []tf.Output {
	attributes := options.attrs()
	attributes["dtypes"], attributes["shapes"] = dtypesOf(components), shapesOf(components)
	return padded(addPlasmaOp(scope, "PlasmaToTensors", attributes, id), len(components))
}
