package plasma

import (
	"context"
	"maps"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// MapConfig describes a map staging area. Its limits are like those of a StagingConfig.
type MapConfig struct {
	// Components declares the tensors of each element. Calls refer to them by their indices here.
	Components []Component
	// Capacity is the most complete keys that the area holds, and MemoryLimit the most bytes of tensors.
	Capacity, MemoryLimit int64
}

// A MapStagingArea holds elements by key, as TensorFlow's does, for any process that knows its name. An element's
// components may be put and taken a few at a time. It is safe for concurrent use, and lasts until it is deleted.
type MapStagingArea struct{ queue queue }

// MapStagingArea opens the area with this name, and creates it if there is none. It fails with ErrInvalid if the name
// or config is not allowed, or disagrees with the existing area.
func (c *Client) MapStagingArea(ctx context.Context, name string, config MapConfig) (*MapStagingArea, error) {
	spec := wire.Spec{Kind: wire.Map, Name: name, Capacity: config.Capacity, MemoryLimit: config.MemoryLimit}
	if len(config.Components) == 0 {
		return nil, wire.Errorf(wire.InvalidArgument, "%s needs components", spec)
	}
	q, err := c.openQueue(ctx, spec, config.Components)
	if err != nil {
		return nil, err
	}
	return &MapStagingArea{q}, nil
}

// inStoreOrder returns the store's indices for the caller's, sorted, and for each the position of the caller's.
func (m *MapStagingArea) inStoreOrder(indices []int) (sorted []int64, positions []int, err error) {
	for inStore, index := range m.queue.order {
		if position := slices.Index(indices, index); position >= 0 {
			sorted, positions = append(sorted, int64(inStore)), append(positions, position)
		} else if len(indices) == 0 {
			sorted, positions = append(sorted, int64(inStore)), append(positions, index)
		}
	}
	if len(indices) != 0 && len(sorted) != len(indices) {
		err = wire.Errorf(wire.InvalidArgument, "%s: indices %v must be distinct, and from 0 to %d",
			m.queue.spec, indices, len(m.queue.order)-1)
	}
	return sorted, positions, err
}

// Put gives a key a copy of some or all of its components, by their indices. It waits for room. It fails with
// ErrInvalid if they do not match the declared ones, or if the key is incomplete and has one of them already. If it
// completes a key that the area already has, the new element is dropped, as in TensorFlow.
func (m *MapStagingArea) Put(ctx context.Context, key int64, components map[int]Tensor) error {
	if len(components) == 0 {
		return wire.Errorf(wire.InvalidArgument, "%s: there must be at least one tensor", m.queue.spec)
	}
	indices := slices.Collect(maps.Keys(components))
	sorted, positions, err := m.inStoreOrder(indices)
	if err != nil {
		return err
	}
	var tensors []Tensor
	for _, position := range positions {
		tensors = append(tensors, components[indices[position]])
	}
	return m.queue.writeCopy(ctx, write{to: wire.ToMap{Key: key, Indices: sorted}}, tensors)
}

// Get waits until a key is complete, and removes and returns its components at indices, or all if there are none. The
// caller must release them. It fails with ErrInvalid if one has been removed already.
func (m *MapStagingArea) Get(ctx context.Context, key int64, indices ...int) (*Element, error) {
	return m.take(ctx, wire.ByKey{Key: key}, indices)
}

// GetFirst is like Get for the smallest complete key, which it also returns.
func (m *MapStagingArea) GetFirst(ctx context.Context, indices ...int) (key int64, _ *Element, _ error) {
	element, err := m.take(ctx, wire.ByKey{Smallest: true}, indices)
	if err != nil {
		return 0, nil, err
	}
	return element.key, element, nil
}

// Peek is like Get, but removes nothing.
func (m *MapStagingArea) Peek(ctx context.Context, key int64, indices ...int) (*Element, error) {
	return m.take(ctx, wire.ByKey{Key: key, Peek: true}, indices)
}

func (m *MapStagingArea) take(ctx context.Context, what wire.ByKey, indices []int) (_ *Element, err error) {
	q := m.queue
	if what.Indices, q.order, err = m.inStoreOrder(indices); err != nil {
		return nil, err
	}
	return q.take(ctx, what)
}

// Sizes returns the number of complete keys, and of keys that still lack a component.
func (m *MapStagingArea) Sizes(ctx context.Context) (complete, incomplete int, err error) {
	sizes, err := m.queue.control(ctx, wire.ActionSize, "")
	return int(sizes.Ready), int(sizes.Incomplete), err
}

// Clear removes all keys, complete or not.
func (m *MapStagingArea) Clear(ctx context.Context) error { return m.queue.do(ctx, wire.ActionClear) }

// Delete removes the area with all that is in it. Calls that are waiting on it, and later ones, fail with ErrNotFound.
func (m *MapStagingArea) Delete(ctx context.Context) error { return m.queue.Delete(ctx) }
