// Package executor defines the Executor interface, and has what its implementations share: reference-counted
// nodes, tables of IDs, and the handling of structs and selections. A Factory shares executors among their users,
// and Invoke runs a whole computation on one. The package needs neither cgo nor gRPC.
//
// Executors form a stack. The executors directly below one are its children.
package executor

import (
	"context"
	"math"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// A ValueID names a value in one executor. IDs count from 0.
type ValueID uint64

// NoArgument is the argument of a function that takes none.
const NoArgument ValueID = math.MaxUint64

// An Executor stores values, and derives others from them. federated.Executor documents its contract.
type Executor interface {
	CreateValue(ctx context.Context, value tffvalue.Value) (ValueID, error)
	CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error)
	CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error)
	CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error)
	Compute(ctx context.Context, id ValueID) (tffvalue.Value, error)
	Dispose(id ValueID) error
	Close() error
}

// ErrClosed is returned by an executor that has been closed.
var ErrClosed = tfcode.FailedPrecondition.Errorf("the executor is closed")

// CallInputs returns a call's function, followed by its argument if it has one.
func CallInputs(function, argument ValueID) []ValueID {
	if argument == NoArgument {
		return []ValueID{function}
	}
	return []ValueID{function, argument}
}

// CallOnInputs creates a call from a list that has the form of CallInputs' result.
func CallOnInputs(ctx context.Context, executor Executor, inputs []ValueID) (ValueID, error) {
	if len(inputs) == 1 {
		return executor.CreateCall(ctx, inputs[0], NoArgument)
	}
	return executor.CreateCall(ctx, inputs[0], inputs[1])
}

func invalid(format string, args ...any) error { return tfcode.InvalidArgument.Errorf(format, args...) }
