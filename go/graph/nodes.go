//go:build cgo

package graph

import (
	"time"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

const socketAttr = "plasma_store_socket_name"

type attrs = map[string]any

// A Component describes one tensor of an object or an element.
type Component struct {
	// Name is the component's key in Python's dicts and in package plasma. Either all components have
	// one, or none.
	Name  string
	DType tf.DataType
	// Shape may be unknown, in whole or in part. In a barrier it is that of one key's value, and must
	// be fully known; there the zero value means a scalar.
	Shape tf.Shape
}

func dtypesOf(components []Component) []tf.DataType {
	return collect(components, func(c Component) tf.DataType { return c.DType })
}

func shapesOf(components []Component) []tf.Shape {
	return collect(components, func(c Component) tf.Shape { return c.Shape })
}

func collect[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// padded returns count outputs of operation. If adding it failed, they are zero values, so that callers
// may still index them.
func padded(operation *tf.Operation, count int) []tf.Output {
	outputs := make([]tf.Output, count)
	copy(outputs, operation.Outputs())
	return outputs
}

// milliseconds converts a timeout to the ops' timeout_ms, rounding up. Zero becomes -1, which means no limit.
func milliseconds(timeout time.Duration) int64 {
	if timeout == 0 {
		return -1
	}
	return max(int64((timeout-1)/time.Millisecond)+1, 0)
}

// addPlasmaOp adds one of the op library's ops, and loads that library first if need be.
func addPlasmaOp(scope *op.Scope, opType string, attributes attrs, inputs ...tf.Input) *tf.Operation {
	if scope.Err() == nil {
		scope.UpdateErr(opType, LoadOps(""))
	}
	return scope.AddOperation(tf.OpSpec{Type: opType, Input: inputs, Attrs: attributes})
}

// refuse leaves an InvalidArgument error in the scope. what names the call that failed.
func refuse(scope *op.Scope, what, format string, args ...any) {
	scope.UpdateErr(what, tf.InvalidArgument.Errorf(format, args...))
}

// checkValue leaves an error in the scope unless value has that type and a compatible shape.
func checkValue(scope *op.Scope, what string, value tf.Output, dtype tf.DataType, shape tf.Shape) {
	switch {
	case value.DataType() != dtype:
		refuse(scope, what, "Datatypes do not match: %v is %s, not %s", value, value.DataType(), dtype)
	case !value.Shape().IsCompatibleWith(shape):
		refuse(scope, what, "Shapes %v of %v and %v are incompatible", value.Shape(), value, shape)
	}
}

func setShape(scope *op.Scope, output tf.Output, shape tf.Shape) {
	if scope.Err() == nil {
		scope.UpdateErr(output.Op.Type(), output.SetShape(shape))
	}
}
