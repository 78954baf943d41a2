package plasma

import (
	"context"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// StagingConfig describes a staging area. For each limit, the first value other than 0 counts.
type StagingConfig struct {
	// Components may be left out. A writer's elements then have no names.
	Components []Component
	// Capacity is the most elements, and MemoryLimit the most bytes of tensors.
	Capacity, MemoryLimit int64
	// Producers is how many producers must finish for the area to close.
	Producers int64
}

// A StagingArea is a queue in the store, which any process can reach by its name.
// It is safe for concurrent use, and lasts until it is deleted.
type StagingArea struct{ queue }

// StagingArea opens an area, and creates it if need be.
func (c *Client) StagingArea(ctx context.Context, name string, config StagingConfig) (*StagingArea, error) {
	spec := queues.Spec{Kind: queues.Area, Name: name, Capacity: config.Capacity, MemoryLimit: config.MemoryLimit, Producers: config.Producers}
	q, err := c.openQueue(ctx, spec, config.Components)
	if err != nil {
		return nil, err
	}
	return &StagingArea{q}, nil
}

// Put adds a copy of the tensors as one element. It waits for room in the area and in the store.
func (a *StagingArea) Put(ctx context.Context, tensors ...Tensor) error {
	q, sorted, err := a.declaring(tensors)
	if err != nil {
		return err
	}
	return q.writeCopy(ctx, queues.Offer{}, sorted)
}

// PutInPlace waits for room for an element with these types and shapes, and has fill write its
// tensors, which are valid only during that call. If fill fails, nothing is added.
func (a *StagingArea) PutInPlace(ctx context.Context, components []Component, fill func([]Tensor) error) error {
	tensors := make([]Tensor, len(components))
	for i, c := range components {
		if c.DType == String {
			return status.Errorf(status.InvalidArgument, "strings cannot be filled in place")
		}
		tensors[i] = Tensor{dtype: c.DType, shape: c.Shape}
	}
	q, sorted, err := a.declaring(tensors)
	specs := make([]layout.Tensor, len(sorted))
	for i := 0; i < len(specs) && err == nil; i++ {
		specs[i] = sorted[i].spec()
		specs[i].Size, err = layout.ByteSize(specs[i].DType, specs[i].Shape)
	}
	if err != nil {
		return err
	}
	plan, err := layout.NewPlan(specs, layout.Element)
	if err != nil {
		return err
	}
	return q.write(ctx, queues.Offer{}, plan, true, func(data []byte) error {
		for i, spec := range specs {
			tensors[q.order[i]].bytes = spec.RowMajor(data)
		}
		return fill(tensors)
	})
}

// declaring returns the queue with declared components, and the tensors in the store's order.
func (a *StagingArea) declaring(tensors []Tensor) (q queue, sorted []Tensor, err error) {
	if q = a.queue; len(q.order) == 0 {
		for i, t := range tensors {
			q.order, q.spec.Components = append(q.order, i), append(q.spec.Components, queues.Component{DType: layout.DType(t.dtype)})
		}
	}
	if len(tensors) != len(q.order) {
		return q, nil, status.Errorf(status.InvalidArgument, "%s: unexpected number of inputs %d vs %d", q.spec, len(tensors), len(q.order))
	}
	for _, i := range q.order {
		sorted = append(sorted, tensors[i])
	}
	return q, sorted, nil
}

// Get waits for the oldest element, and removes it. If it fails, nothing was removed.
func (a *StagingArea) Get(ctx context.Context) (*Element, error) {
	element, _, err := a.take(ctx, queues.Take{Count: 1, Epoch: queues.AnyEpoch})
	return element, err
}

// Peek waits until the area has an element at index, and leaves it there.
func (a *StagingArea) Peek(ctx context.Context, index int) (*Element, error) {
	element, _, err := a.take(ctx, queues.Take{Count: int64(index), Peek: true, Epoch: queues.AnyEpoch})
	return element, err
}

// Epoch gets elements until the epoch ends or the area is closed and empty. It stops after an error.
func (a *StagingArea) Epoch(ctx context.Context) iter.Seq2[*Element, error] { return a.epoch(ctx, 1) }

// Size is the number of elements.
func (a *StagingArea) Size(ctx context.Context) (int, error) {
	size, _, err := a.control(ctx, queues.Size, "")
	return int(size), err
}

// Clear removes all elements.
func (a *StagingArea) Clear(ctx context.Context) error { return a.do(ctx, queues.Clear) }

// Close refuses further puts. Readers get what is left, and then ErrDrained.
func (a *StagingArea) Close(ctx context.Context) error { return a.do(ctx, queues.Close) }

// Produce runs work as one of the area's producers. If work fails or this process dies, readers
// get ErrProducerFailed after what has arrived.
func (a *StagingArea) Produce(ctx context.Context, work func(producer *StagingArea) error) error {
	return a.produce(ctx, func(q queue) error { return work(&StagingArea{q}) })
}
