package plasma

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"sync/atomic"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// StagingConfig describes a staging area. A limit of 0 means none. If clients give different limits, the
// store keeps the first that is not 0.
type StagingConfig struct {
	// Components declares the tensors of each element. If it is empty, Put writes tensors with no names.
	Components []Component
	// Capacity is the most elements that the area holds, and MemoryLimit the most bytes of tensors.
	Capacity, MemoryLimit int64
	// Producers is how many producers must finish for the area to close.
	Producers int64
	// Groups names reader groups that the area has from now on. See StagingArea.Group.
	Groups []string
}

// A StagingArea is a first-in, first-out queue in the store, which any process can reach by its name. It is
// safe for concurrent use, and lasts until it is deleted.
type StagingArea struct{ queue }

// StagingArea opens the area with this name, and creates it if there is none. It fails with ErrInvalid if the
// name or config is not allowed, or disagrees with the existing area.
func (c *Client) StagingArea(ctx context.Context, name string, config StagingConfig) (*StagingArea, error) {
	spec := wire.Spec{
		Kind: wire.Area, Name: name,
		Capacity: config.Capacity, MemoryLimit: config.MemoryLimit, Producers: config.Producers,
	}
	q, err := c.openQueue(ctx, spec, config.Components)
	if err == nil && len(config.Groups) > 0 {
		_, err = c.call(ctx, wire.AddGroupsRequest{Spec: q.spec, Groups: config.Groups}.Frame(nil))
	}
	if err != nil {
		return nil, err
	}
	return &StagingArea{q}, nil
}

// Group returns the area as one group of readers sees it. Every group gets every element, from one copy in memory, and
// a group's readers share them. A new group gets the elements from now on. The slowest group holds the writers back,
// until its Delete is called or its last reader disconnects. Group fails with ErrInvalid for an empty name.
func (a *StagingArea) Group(ctx context.Context, name string) (*StagingArea, error) {
	if name == "" {
		return nil, wire.Errorf(wire.InvalidArgument, "a group of %s needs a name", a.spec)
	}
	q := a.queue
	q.spec.Name, q.spec.Producers = q.spec.Name+wire.GroupSeparator+name, 0
	q.producer, q.reader = 0, rand.Uint64()
	if err := q.open(ctx); err != nil {
		return nil, err
	}
	return &StagingArea{q}, nil
}

// Put adds a copy of the tensors as one element. It waits for room in the area and in the store. It fails
// with ErrInvalid if the tensors do not match the components, with ErrQueueClosed if the area is closed, and
// with ErrFull if the element could never fit.
//
// If ctx ends first, Put fails with an error that matches ctx's. The element has then not been added and never will
// be, so it is safe to put it again. Only a store that has stalled leaves that open: see ErrOutcomeUnknown.
func (a *StagingArea) Put(ctx context.Context, tensors ...Tensor) error {
	q, sorted, err := a.inStoreOrder(tensors)
	if err != nil {
		return err
	}
	return q.writeCopy(ctx, write{to: wire.ToArea{Producer: q.producer}}, sorted)
}

// PutInPlace is like Put, but avoids the copy. It reserves an element with the types and shapes of
// components, and calls fill to write its tensors, which are valid only during that call. If fill fails,
// nothing is added and its error is returned. String components fail with ErrInvalid.
func (a *StagingArea) PutInPlace(ctx context.Context, components []Component, fill func([]Tensor) error) error {
	tensors := make([]Tensor, len(components))
	for i, c := range components {
		if c.DType == String {
			return wire.Errorf(wire.InvalidArgument, "strings cannot be filled in place")
		}
		tensors[i] = Tensor{dtype: c.DType, shape: c.Shape}
	}
	q, sorted, err := a.inStoreOrder(tensors)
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
	fillData := func(data []byte) error {
		var isOver atomic.Bool
		defer isOver.Store(true)
		retain := func() (func(), error) {
			if isOver.Load() {
				return nil, errors.New("the tensor was valid only during PutInPlace")
			}
			return func() {}, nil
		}
		for i, spec := range specs {
			tensors[q.order[i]].bytes, tensors[q.order[i]].retain = spec.RowMajor(data), retain
		}
		return fill(tensors)
	}
	return q.write(ctx, write{to: wire.ToArea{Producer: q.producer}, plan: plan, fill: fillData, inPlace: true})
}

// inStoreOrder sorts the tensors as the store's components are. It also returns the queue to write them to,
// which declares the tensors' types if the area was opened with no components.
func (a *StagingArea) inStoreOrder(tensors []Tensor) (q queue, sorted []Tensor, err error) {
	if q = a.queue; len(q.order) == 0 {
		for i, t := range tensors {
			q.order = append(q.order, i)
			q.spec.Components = append(q.spec.Components, wire.Component{DType: wire.DType(t.dtype)})
		}
	}
	if len(tensors) != len(q.order) {
		return q, nil, wire.Errorf(wire.InvalidArgument, "%s: unexpected number of inputs %d vs %d",
			q.spec, len(tensors), len(q.order))
	}
	for _, i := range q.order {
		sorted = append(sorted, tensors[i])
	}
	return q, sorted, nil
}

// Get waits for the oldest element, removes it, and returns it. The caller must release it. It fails with
// ErrDrained if the area is closed and empty, and with ErrProducerFailed if it is empty and its last producer has
// failed. A later Get waits for a replacement, and fails again after 30 s. If it fails, nothing was removed.
func (a *StagingArea) Get(ctx context.Context) (*Element, error) {
	return a.take(ctx, wire.Next{Count: 1})
}

// Peek waits until the area has an element at index, where 0 is the oldest, and returns it without removing
// it. The caller must release it. It fails as Get does.
func (a *StagingArea) Peek(ctx context.Context, index int) (*Element, error) {
	return a.take(ctx, wire.Peek{Index: int64(index)})
}

// Epoch yields elements until the epoch ends, or the area is closed and empty. The caller must release each
// one. After yielding an error, such as ErrProducerFailed, it stops. To loop over epochs, use ReadEpoch.
func (a *StagingArea) Epoch(ctx context.Context) iter.Seq2[*Element, error] { return a.epoch(ctx, 1) }

// ReadEpoch calls use with each element of one epoch, and releases the element when use returns. It returns nil at the
// epoch's end, even if the epoch was empty. It returns ErrDrained when no epoch is left, because the area is closed and
// empty. If use fails, ReadEpoch returns that error, and the next call continues the epoch. It also fails as Get does.
func (a *StagingArea) ReadEpoch(ctx context.Context, use func(*Element) error) error {
	return a.readEpoch(ctx, 1, use)
}

// Size returns the number of elements in the area.
func (a *StagingArea) Size(ctx context.Context) (int, error) {
	sizes, err := a.control(ctx, wire.ActionSize, "")
	return int(sizes.Ready), err
}

// Clear removes all elements.
func (a *StagingArea) Clear(ctx context.Context) error { return a.do(ctx, wire.ActionClear) }

// Close makes further puts fail with ErrQueueClosed. Readers get what is left, and then ErrDrained.
func (a *StagingArea) Close(ctx context.Context) error { return a.do(ctx, wire.ActionClose) }

// Produce joins the area as one of its producers, runs work, and returns its error. work must write through
// the area that it is passed. If work fails or panics, or this process dies, readers get a warning,
// and another producer can take its place. If none is left, they get ErrProducerFailed after the elements that have
// arrived.
//
// It does not run work if the area is closed (ErrQueueClosed) or already has all its producers.
func (a *StagingArea) Produce(ctx context.Context, work func(producer *StagingArea) error) error {
	return a.produce(ctx, func(q queue) error { return work(&StagingArea{q}) })
}
