package plasma

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// An Object is a hold on a sealed object. The store neither evicts it nor reuses its memory until Release.
// The caller must call that, because the garbage collector cannot tell whether shared memory is still in use.
type Object struct {
	view     objectView
	id       ObjectID
	ref      wire.Ref
	link     *link.Link
	slot     *link.Slot // It is nil unless the object is an element that came through a lane.
	released atomic.Bool
	// retained counts the calls of Tensor.Retain that have not been undone. Release subtracts one more, and
	// the hold ends when it reaches -1.
	retained atomic.Int64
}

// ID returns the object's ID.
func (o *Object) ID() ObjectID { return o.id }

// Data returns the object's data, which is read-only and 64-byte aligned. It must not be used after Release,
// and Data then returns nil.
func (o *Object) Data() []byte {
	if o.released.Load() {
		return nil
	}
	return o.view.contents(o)[:o.ref.DataSize:o.ref.DataSize]
}

// Metadata returns the object's metadata, which is read-only. It must not be used after Release, and Metadata
// then returns nil.
func (o *Object) Metadata() []byte {
	if o.released.Load() {
		return nil
	}
	return o.view.contents(o)[o.ref.DataSize:]
}

// Release ends the hold. Further calls do nothing, and neither does one on nil.
func (o *Object) Release() {
	if o != nil && !o.released.Swap(true) {
		o.drop()
	}
}

func (o *Object) retain() bool {
	for {
		count := o.retained.Load()
		if count < 0 {
			return false
		}
		if o.retained.CompareAndSwap(count, count+1) {
			return true
		}
	}
}

func (o *Object) drop() {
	if o.retained.Add(-1) >= 0 {
		return
	}
	o.view.end()
	if o.slot != nil {
		o.slot.Release()
	} else {
		o.link.Release(o.ref.Handle)
	}
	o.link.Unref()
}

// Get waits until the object is sealed, and returns it. The caller must release it. If ctx ends first, the
// error says whether the object is absent or unsealed. It fails with ErrNotFound if a cache has evicted the object,
// with ErrFull if the object is spilled and there is no room to bring it back, and also if the disk has damaged it.
func (c *Client) Get(ctx context.Context, id ObjectID) (*Object, error) {
	found, err := c.GetAll(ctx, id)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// GetAll is like Get for several objects, which it returns in the order of ids. If it fails, it returns none
// of them, and its error names one that is missing.
func (c *Client) GetAll(ctx context.Context, ids ...ObjectID) (found []*Object, err error) {
	err = c.withLink(ctx, func(l *link.Link) error {
		release := func(body []byte) {
			for reply := wire.NewReader(body); reply.More(); {
				if result := wire.ReadResult(&reply); result.Presence == wire.Found {
					l.Release(result.Handle)
				}
			}
		}
		body, err := l.Call(ctx, wire.GetRequest{Wait: true, IDs: wire.AsIDs(ids)}.Frame(nil), release)
		if err != nil {
			return err
		}
		all := make([]*Object, len(ids))
		reply := wire.NewReader(body)
		for i, id := range ids {
			result := wire.ReadResult(&reply)
			if result.Presence != wire.Found {
				release(body)
				return errMissing(id, result.Presence, l.WhyEnded(ctx))
			}
			all[i] = &Object{id: id, ref: result.Ref, link: l}
		}
		for range all {
			l.Ref()
		}
		found = all
		return nil
	})
	return found, err
}

// errMissing explains why a get has no object. whyEnded is why it stopped waiting, if it did.
func errMissing(id ObjectID, presence wire.Presence, whyEnded error) error {
	switch presence {
	case wire.NoRoom:
		return wire.Errorf(wire.ResourceExhausted,
			"store full: object %s is spilled, and does not fit back in until something else is released", id)
	case wire.Damaged:
		return wire.Errorf(wire.Internal, "object %s is damaged or unreadable in the store's spill directory", id)
	case wire.Evicted:
		return wire.Errorf(wire.NotFound,
			"object %s was evicted, because its store is a cache: pin it, or start the store without --evict", id)
	case wire.Unsealed:
		return fmt.Errorf("object %s is not sealed yet: %w", id, whyEnded)
	}
	return fmt.Errorf("object %s is not in the store: %w", id, whyEnded)
}
