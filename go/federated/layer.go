//go:build cgo

package federated

import (
	"context"
	"errors"
)

// A layer is what sets one kind of executor apart. Structs, selections and IDs are alike in all.
type layer interface {
	// create is never given a Struct.
	create(op *operation, value Value) (*node, error)
	// call has a nil argument if there is none.
	call(op *operation, function, argument *node) (*node, error)
	// export computes a node whose content is the layer's own.
	export(op *operation, n *node) (Value, error)
}

// layered makes an Executor of a layer.
type layered struct {
	table
	layer    layer
	children []Executor
}

func newLayered(l layer, children ...Executor) *layered {
	return &layered{layer: l, children: children}
}

func (e *layered) begin(ctx context.Context, ids ...ValueID) (op *operation, inputs []*node, err error) {
	inputs, err = e.acquire(ids...)
	return &operation{Context: ctx, layer: e.layer, owned: inputs[:len(inputs):len(inputs)]}, inputs, err
}

func (e *layered) derive(ctx context.Context, ids []ValueID, f func(op *operation, inputs []*node) (*node, error)) (ValueID, error) {
	op, inputs, err := e.begin(ctx, ids...)
	if err != nil {
		return 0, err
	}
	defer op.end()
	result, err := f(op, inputs)
	if err != nil {
		return 0, err
	}
	return e.add(result)
}

func (e *layered) CreateValue(ctx context.Context, value Value) (ValueID, error) {
	return e.derive(ctx, nil, func(op *operation, _ []*node) (*node, error) { return op.create(value) })
}

func (e *layered) CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error) {
	return e.derive(ctx, callInputs(function, argument), func(op *operation, inputs []*node) (*node, error) {
		return e.layer.call(op, inputs[0], append(inputs, nil)[1])
	})
}

func (e *layered) CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error) {
	return e.derive(ctx, elements, func(op *operation, inputs []*node) (*node, error) { return op.structOf(inputs...) })
}

func (e *layered) CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error) {
	return e.derive(ctx, []ValueID{source}, func(op *operation, inputs []*node) (*node, error) { return op.selection(inputs[0], index) })
}

func (e *layered) Compute(ctx context.Context, id ValueID) (Value, error) {
	op, inputs, err := e.begin(ctx, id)
	if err != nil {
		return nil, err
	}
	defer op.end()
	return op.compute(inputs[0])
}

func (e *layered) Close() (err error) {
	e.close()
	for _, child := range e.children {
		err = errors.Join(err, child.Close())
	}
	return err
}
