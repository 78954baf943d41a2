//go:build cgo

package graph

import (
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// A Home is where a staging area or a barrier keeps its elements. The zero value is InStore("").
type Home struct {
	session bool
	socket  string
}

// InStore is a store, where other processes can share them by name. An empty socket means the
// DefaultSocket of the process that runs the graph.
func InStore(socket string) Home { return Home{socket: socket} }

// InSession is the TensorFlow session, on TensorFlow's own kernels. It needs no op library.
func InSession() Home { return Home{session: true} }

// An anchor is the operation that stands for a staging area or a barrier. All that use it run on its
// device, whatever their scope's.
type anchor struct{ root *tf.Operation }

func (a anchor) handle() tf.Output { return a.root.Output(0) }

func (a anchor) add(scope *op.Scope, opType string, attributes attrs, inputs ...tf.Input) *tf.Operation {
	attributes["_class"] = []string{"loc:@" + a.root.Name()}
	return scope.WithDevice(a.root.Device()).AddOperation(tf.OpSpec{Type: opType, Input: inputs, Attrs: attributes})
}

// toCaller moves results to the scope's device.
func (a anchor) toCaller(scope *op.Scope, values []tf.Output) []tf.Output {
	if scope.Device() == a.root.Device() {
		return values
	}
	return collect(values, func(value tf.Output) tf.Output { return op.Identity(scope, value) })
}

// noProducer marks a write as being by none of a queue's declared producers.
func noProducer(scope *op.Scope) tf.Output { return op.Const(scope, int64(0)) }

func (a anchor) control(scope *op.Scope, action string) *tf.Operation {
	return a.add(scope, "PlasmaQueueControl", attrs{"action": action}, a.handle(), noProducer(scope), op.Const(scope, ""))
}

func (a anchor) storeSize(scope *op.Scope, incomplete bool) tf.Output {
	return a.add(scope, "PlasmaQueueSize", attrs{"incomplete": incomplete}, a.handle()).Output(0)
}

func needsStore(scope *op.Scope, what string) {
	scope.UpdateErr(what, tf.Unimplemented.Errorf("TensorFlow's own kernels lack this: use graph.InStore"))
}
