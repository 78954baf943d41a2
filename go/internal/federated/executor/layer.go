package executor

import (
	"context"
	"errors"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

// A Layer is the part of an executor that differs from one kind to the next. NewLayered adds the rest, which is
// structs, selections and IDs.
type Layer interface {
	// Create makes the node for a value, which is never nil or a Struct.
	Create(op *Operation, value tffvalue.Value) (*Node, error)
	// Call makes the node for a call's result. The argument is nil if the call has none.
	Call(op *Operation, function, argument *Node) (*Node, error)
	// Compute returns the value of a node whose content the layer itself made.
	Compute(op *Operation, n *Node) (tffvalue.Value, error)
}

// layered makes an Executor of a layer.
type layered struct {
	Table
	layer    Layer
	children []Executor
}

// NewLayered returns an executor that is based on the layer. Closing it closes the children.
func NewLayered(l Layer, children ...Executor) Executor {
	return &layered{layer: l, children: children}
}

// begin starts an operation, which owns the nodes that have these IDs.
func (e *layered) begin(ctx context.Context, ids ...ValueID) (op *Operation, inputs []*Node, err error) {
	inputs, err = e.Acquire(ids...)
	return &Operation{Context: ctx, layer: e.layer, owned: inputs[:len(inputs):len(inputs)]}, inputs, err
}

// A derivation makes a new node from existing ones.
type derivation func(op *Operation, inputs []*Node) (*Node, error)

// derive runs f in an operation of its own, and gives its result an ID.
func (e *layered) derive(ctx context.Context, ids []ValueID, f derivation) (ValueID, error) {
	op, inputs, err := e.begin(ctx, ids...)
	if err != nil {
		return 0, err
	}
	defer op.End()
	result, err := f(op, inputs)
	if err != nil {
		return 0, err
	}
	return e.Add(result)
}

func (e *layered) CreateValue(ctx context.Context, value tffvalue.Value) (ValueID, error) {
	return e.derive(ctx, nil, func(op *Operation, _ []*Node) (*Node, error) { return op.create(value) })
}

func (e *layered) CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error) {
	return e.derive(ctx, CallInputs(function, argument), func(op *Operation, inputs []*Node) (*Node, error) {
		return e.layer.Call(op, inputs[0], append(inputs, nil)[1])
	})
}

func (e *layered) CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error) {
	return e.derive(ctx, elements, func(op *Operation, inputs []*Node) (*Node, error) {
		return op.StructOf(inputs...)
	})
}

func (e *layered) CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error) {
	return e.derive(ctx, []ValueID{source}, func(op *Operation, inputs []*Node) (*Node, error) {
		return op.Select(inputs[0], index)
	})
}

func (e *layered) Compute(ctx context.Context, id ValueID) (tffvalue.Value, error) {
	op, inputs, err := e.begin(ctx, id)
	if err != nil {
		return nil, err
	}
	defer op.End()
	return op.Compute(inputs[0])
}

func (e *layered) Close() (err error) {
	e.DisposeAll()
	for _, child := range e.children {
		err = errors.Join(err, child.Close())
	}
	return err
}

// CheckArity fails unless a function has a parameter exactly when the call has an argument.
func CheckArity(hasParameter bool, argument *Node) error {
	switch {
	case hasParameter && argument == nil:
		return invalid("the function takes an argument, and was given none")
	case !hasParameter && argument != nil:
		return invalid("the function takes no argument, and was given one")
	}
	return nil
}
