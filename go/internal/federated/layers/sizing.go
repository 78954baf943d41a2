package layers

import (
	"context"
	"slices"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensor/nested"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Size describes one tensor. Count is its number of elements, or for strings their total length in bytes.
type Size struct {
	Count int64
	DType plasma.DType
}

// A SizingExecutor records the size of each tensor that passes through it, except inside sequences and functions.
type SizingExecutor struct {
	executor.Executor

	mutex                sync.Mutex
	broadcast, aggregate []Size
}

// NewSizingExecutor returns a SizingExecutor that passes every call to the child.
func NewSizingExecutor(child executor.Executor) *SizingExecutor {
	return &SizingExecutor{Executor: child}
}

// CreateValue returns what the child's does. If that succeeds, it records the value's tensors as broadcast.
func (e *SizingExecutor) CreateValue(ctx context.Context, value tffvalue.Value) (executor.ValueID, error) {
	id, err := e.Executor.CreateValue(ctx, value)
	if err == nil {
		e.record(&e.broadcast, value)
	}
	return id, err
}

// Compute returns what the child's does. If that succeeds, it records the result's tensors as aggregated.
func (e *SizingExecutor) Compute(ctx context.Context, id executor.ValueID) (tffvalue.Value, error) {
	value, err := e.Executor.Compute(ctx, id)
	if err == nil {
		e.record(&e.aggregate, value)
	}
	return value, err
}

// History returns the sizes of the tensors that have gone in, and of those that have come out, oldest first.
func (e *SizingExecutor) History() (broadcast, aggregate []Size) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.broadcast), slices.Clone(e.aggregate)
}

func (e *SizingExecutor) record(history *[]Size, value tffvalue.Value) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, tensor := range tffvalue.TensorsOf(value) {
		size := Size{int64(nested.Count(tensor.Shape())), tensor.DType()}
		if texts, err := tensor.Strings(); err == nil {
			size.Count = 0
			for _, text := range texts {
				size.Count += int64(len(text))
			}
		}
		*history = append(*history, size)
	}
}
