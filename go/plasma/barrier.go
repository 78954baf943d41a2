package plasma

import (
	"context"
	"iter"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// BarrierConfig describes a barrier.
type BarrierConfig struct {
	// Components may be left out once some client has declared them. The store knows them only by their order. Their
	// names are for this client alone, and let it call Element.Tensor.
	Components []Component
	// Producers is how many producers must finish for the barrier to close.
	Producers int64
	// Expiry drops each key that is still incomplete this long after its first insert, so that abandoned keys do not
	// fill the store. With 0, none is dropped. If clients give different values, the first that is not 0 counts.
	Expiry time.Duration
}

// A Barrier collects components by key, in the store, and hands over the keys that have them all.
// It is safe for concurrent use, and lasts until it is deleted.
type Barrier struct{ queue }

// Barrier opens the barrier with this name, and creates it if there is none. It fails with ErrInvalid if the
// name or config is not allowed, or disagrees with the existing barrier.
func (c *Client) Barrier(ctx context.Context, name string, config BarrierConfig) (*Barrier, error) {
	spec := wire.Spec{Kind: wire.Barrier, Name: name, Producers: config.Producers}
	if config.Expiry < 0 {
		return nil, wire.Errorf(wire.InvalidArgument, "%s: an Expiry cannot be %v", spec, config.Expiry)
	}
	var unnamed []Component
	var names []string
	for _, component := range config.Components {
		unnamed = append(unnamed, Component{DType: component.DType, Shape: component.Shape})
		names = append(names, component.Name)
	}
	q, err := c.openQueue(ctx, spec, unnamed)
	if q.ownNames = names; err == nil && config.Expiry > 0 {
		_, err = c.call(ctx, wire.SetExpiryRequest{Spec: q.spec, Expiry: int64(config.Expiry)}.Frame(nil))
	}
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

// TakeUpTo waits for one complete key, and removes as many as are complete, up to most. It returns them as one Element,
// which the caller must release. Any number of consumers may call it. They are served in the order of their calls, and
// each key goes to one of them.
//
// It fails with ErrDrained once the barrier is closed and has no key left, complete or not. It fails with
// ErrProducerFailed if no key is complete and the last producer has failed, and with ErrInvalid if most is less than 1.
// If it fails, nothing was removed.
func (b *Barrier) TakeUpTo(ctx context.Context, most int) (*Element, error) {
	return b.take(ctx, wire.Next{Count: int64(most), UpTo: true})
}

// Remove drops the keys, whether or not they are complete, and returns how many of them the barrier had. It fails with
// ErrInvalid if the keys are too many or too long for one request.
//
// A dropped key can be used again. So a component that comes late starts the key anew, and only an Expiry drops that.
func (b *Barrier) Remove(ctx context.Context, keys ...string) (int, error) {
	reply, err := b.client.call(ctx, wire.RemoveRequest{Spec: b.spec, Keys: keys}.Frame(nil))
	return int(wire.ReadRemoveReply(&reply).Removed), err
}

// Epoch yields batches of batchSize keys until the epoch ends, or the barrier is closed and empty. The last
// batch may be short. The caller must release each one. After yielding an error, such as ErrProducerFailed,
// it stops.
func (b *Barrier) Epoch(ctx context.Context, batchSize int) iter.Seq2[*Element, error] {
	return b.epoch(ctx, batchSize)
}

// ReadEpoch calls use with each batch of one epoch. See StagingArea.ReadEpoch.
func (b *Barrier) ReadEpoch(ctx context.Context, batchSize int, use func(*Element) error) error {
	return b.readEpoch(ctx, batchSize, use)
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
