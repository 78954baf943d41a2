package plasma

import (
	"context"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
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

// Barrier opens the barrier with this name, and creates it if there is none. It fails with ErrInvalid if the
// name or config is not allowed, or disagrees with the existing barrier.
func (c *Client) Barrier(ctx context.Context, name string, config BarrierConfig) (*Barrier, error) {
	var unnamed []Component
	for _, component := range config.Components {
		unnamed = append(unnamed, Component{DType: component.DType, Shape: component.Shape})
	}
	q, err := c.openQueue(ctx, wire.Spec{Kind: wire.Barrier, Name: name, Producers: config.Producers}, unnamed)
	if err != nil {
		return nil, err
	}
	return &Barrier{q}, nil
}

// InsertMany sets one component, given by its index, for each of the keys. Row i of values belongs to
// keys[i]. If the store is full, it waits for readers to make room.
//
// It inserts for all the keys or for none. It fails with ErrInvalid if values does not match the component or
// a key already has it, with ErrQueueClosed if the barrier is closed and a key is new, and with ErrFull if no
// reader could make enough room.
func (b *Barrier) InsertMany(ctx context.Context, component int, keys []string, values Tensor) error {
	to := wire.ToBarrier{Producer: b.producer, Component: component, Keys: keys}
	return b.writeCopy(ctx, write{to: to}, []Tensor{values})
}

// TakeMany waits for count complete keys, removes them, and returns them as one Element, which the caller
// must release. With allowSmall it returns fewer once the barrier is closed.
//
// It fails with ErrDrained if the barrier is closed and too few keys are left, and with ErrProducerFailed if
// that is because a producer failed. If it fails, nothing was removed.
func (b *Barrier) TakeMany(ctx context.Context, count int, allowSmall bool) (*Element, error) {
	return b.take(ctx, wire.Next{Count: int64(count), AllowSmall: allowSmall})
}

// Epoch yields batches of batchSize keys until the epoch ends, or the barrier is closed and empty. The last
// batch may be short. The caller must release each one. After yielding an error, such as ErrProducerFailed,
// it stops.
func (b *Barrier) Epoch(ctx context.Context, batchSize int) iter.Seq2[*Element, error] {
	return b.epoch(ctx, batchSize)
}

// Sizes returns how many keys have all their components, and how many lack some.
func (b *Barrier) Sizes(ctx context.Context) (ready, incomplete int, err error) {
	sizes, err := b.control(ctx, wire.ActionSize, "")
	return int(sizes.Ready), int(sizes.Incomplete), err
}

// Close makes the barrier refuse new keys. Incomplete keys can still be completed, unless cancelPending is
// set, which drops them.
func (b *Barrier) Close(ctx context.Context, cancelPending bool) error {
	if cancelPending {
		return b.do(ctx, wire.ActionCloseAndCancel)
	}
	return b.do(ctx, wire.ActionClose)
}

// Produce runs work as one of the barrier's producers. See StagingArea.Produce.
func (b *Barrier) Produce(ctx context.Context, work func(producer *Barrier) error) error {
	return b.produce(ctx, func(q queue) error { return work(&Barrier{q}) })
}
