//go:build cgo

package federated

import (
	"context"
	"slices"
	"sync"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Size is that of one tensor. The Count of strings is their bytes, and of all else the elements.
type Size struct {
	Count int64
	DType plasma.DType
}

// A SizingExecutor records the tensors that pass through it. Sequences and functions do not count.
type SizingExecutor struct {
	Executor

	mutex                sync.Mutex
	broadcast, aggregate []Size
}

// NewSizingExecutor passes everything to its child.
func NewSizingExecutor(child Executor) *SizingExecutor { return &SizingExecutor{Executor: child} }

// CreateValue records a broadcast.
func (e *SizingExecutor) CreateValue(ctx context.Context, value Value) (ValueID, error) {
	id, err := e.Executor.CreateValue(ctx, value)
	if err == nil {
		e.record(&e.broadcast, value)
	}
	return id, err
}

// Compute records an aggregate.
func (e *SizingExecutor) Compute(ctx context.Context, id ValueID) (Value, error) {
	value, err := e.Executor.Compute(ctx, id)
	if err == nil {
		e.record(&e.aggregate, value)
	}
	return value, err
}

// History returns what has gone in, and what has come out.
func (e *SizingExecutor) History() (broadcast, aggregate []Size) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.broadcast), slices.Clone(e.aggregate)
}

func (e *SizingExecutor) record(history *[]Size, value Value) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, tensor := range tensorsOf(value) {
		size := Size{elementCount(tensor.Shape()), tensor.DType()}
		if texts, err := tensor.Strings(); err == nil {
			size.Count = 0
			for _, text := range texts {
				size.Count += int64(len(text))
			}
		}
		*history = append(*history, size)
	}
}
