package plasma

import (
	"context"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/store/queues"
)

// BarrierConfig describes a barrier.
type BarrierConfig struct {
	// Components may be left out once some client has declared them. Their names are ignored.
	Components []Component
	// Producers is how many producers must finish for the barrier to close.
	Producers int64
}

// A Barrier collects components by key, in the store, and hands over the keys that have them all.
// It is safe for concurrent use, and lasts until it is deleted.
type Barrier struct{ queue }

// Barrier opens a barrier, and creates it if need be.
func (c *Client) Barrier(ctx context.Context, name string, config BarrierConfig) (*Barrier, error) {
	var unnamed []Component
	for _, component := range config.Components {
		unnamed = append(unnamed, Component{DType: component.DType, Shape: component.Shape})
	}
	q, err := c.openQueue(ctx, queues.Spec{Kind: queues.Barrier, Name: name, Producers: config.Producers}, unnamed)
	if err != nil {
		return nil, err
	}
	return &Barrier{q}, nil
}

// InsertMany gives each key its row of values as one component, all or none.
// If the store is full it waits, as long as some take could make room.
func (b *Barrier) InsertMany(ctx context.Context, component int, keys []string, values Tensor) error {
	return b.writeCopy(ctx, queues.Offer{Component: component, Keys: keys}, []Tensor{values})
}

// TakeMany waits for count complete keys, and removes them. With allowSmall it takes fewer once
// the barrier is closed. If it fails, nothing was removed.
func (b *Barrier) TakeMany(ctx context.Context, count int, allowSmall bool) (*Element, error) {
	element, _, err := b.take(ctx, queues.Take{Count: int64(count), AllowSmall: allowSmall, Epoch: queues.AnyEpoch})
	return element, err
}

// Epoch takes batches until the epoch ends or the barrier is closed and empty. The last may be short.
func (b *Barrier) Epoch(ctx context.Context, batchSize int) iter.Seq2[*Element, error] {
	return b.epoch(ctx, batchSize)
}

// Sizes returns the numbers of complete and of incomplete keys.
func (b *Barrier) Sizes(ctx context.Context) (ready, incomplete int, err error) {
	first, second, err := b.control(ctx, queues.Size, "")
	return int(first), int(second), err
}

// Close refuses new keys. With cancelPending it also drops the incomplete ones.
func (b *Barrier) Close(ctx context.Context, cancelPending bool) error {
	if cancelPending {
		return b.do(ctx, queues.CloseAndCancel)
	}
	return b.do(ctx, queues.Close)
}

// Produce runs work as one of the barrier's producers. See StagingArea.Produce.
func (b *Barrier) Produce(ctx context.Context, work func(producer *Barrier) error) error {
	return b.produce(ctx, func(q queue) error { return work(&Barrier{q}) })
}
