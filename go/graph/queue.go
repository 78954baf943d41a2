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

// InStore returns the home that is the store at socket, where other processes can share a queue by name.
// An empty socket means the DefaultSocket of the process that runs the graph.
func InStore(socket string) Home { return Home{socket: socket} }

// InSession returns the home that is the TensorFlow session. It uses TensorFlow's own ops, so it needs
// no op library.
func InSession() Home { return Home{session: true} }

// An anchor is the operation that stands for a staging area or a barrier. Every operation on that queue
// runs on the anchor's device, whichever device its own scope asks for.
type anchor struct{ root *tf.Operation }

func (a anchor) handle() tf.Output { return a.root.Output(0) }

func (a anchor) add(scope *op.Scope, opType string, attributes attrs, inputs ...tf.Input) *tf.Operation {
	attributes["_class"] = []string{"loc:@" + a.root.Name()}
	return scope.WithDevice(a.root.Device()).AddOperation(tf.OpSpec{Type: opType, Input: inputs, Attrs: attributes})
}

// toCaller moves values from the anchor's device to the scope's. If that asks for none, they stay.
func (a anchor) toCaller(scope *op.Scope, values []tf.Output) []tf.Output {
	if scope.Device() == "" || scope.Device() == a.root.Device() {
		return values
	}
	return collect(values, func(value tf.Output) tf.Output { return op.Identity(scope, value) })
}

// noProducer returns the producer input for a writer that has not joined the queue.
func (a anchor) noProducer(scope *op.Scope) tf.Output { return a.hostConst(scope, int64(0)) }

func (a anchor) control(scope *op.Scope, action string) *tf.Operation {
	producer, message := a.noProducer(scope), a.hostConst(scope, "")
	return a.add(scope, "PlasmaQueueControl", attrs{"action": action}, a.handle(), producer, message)
}

func (a anchor) storeSize(scope *op.Scope, incomplete bool) tf.Output {
	return a.add(scope, "PlasmaQueueSize", attrs{"incomplete": incomplete}, a.handle()).Output(0)
}

func needsStore(scope *op.Scope, what string) {
	scope.UpdateErr(what, tf.Unimplemented.Errorf("TensorFlow's own kernels lack this: use graph.InStore"))
}
