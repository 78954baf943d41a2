package plasma

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// An Object is a hold on a sealed object. The store neither evicts nor reuses it until Release.
// The garbage collector does not release it, because it cannot see slices of shared memory.
type Object struct {
	id       ObjectID
	ref      objects.Ref
	link     *link.Link
	released atomic.Bool
	retained atomic.Int64 // Retains that are open, less one once released. At -1 the hold ends.
}

// ID returns the object's ID.
func (o *Object) ID() ObjectID { return o.id }

// Data is read-only, 64-byte aligned, and dangles once Release is called.
func (o *Object) Data() []byte {
	if o.released.Load() {
		return nil
	}
	return o.link.Readable(o.ref)[:o.ref.DataSize:o.ref.DataSize]
}

// Metadata is read-only, and dangles once Release is called.
func (o *Object) Metadata() []byte {
	if o.released.Load() {
		return nil
	}
	return o.link.Readable(o.ref)[o.ref.DataSize:]
}

// Release ends the hold. Further calls do nothing.
func (o *Object) Release() {
	if !o.released.Swap(true) {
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
	if o.retained.Add(-1) < 0 {
		o.link.Release(o.ref.Handle)
		o.link.Unref()
	}
}

// Get waits until the object is sealed or ctx ends.
func (c *Client) Get(ctx context.Context, id ObjectID) (*Object, error) {
	found, err := c.GetAll(ctx, id)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// GetAll waits until all the objects are sealed, and returns them in order. If ctx ends first, it
// returns none, and its error names one that is missing.
func (c *Client) GetAll(ctx context.Context, ids ...ObjectID) (found []*Object, err error) {
	err = c.withLink(ctx, func(l *link.Link) error {
		release := func(body []byte) {
			for reply := wire.NewReader(body); reply.More(); {
				if result := reply.Result(); result.Presence == objects.Found {
					l.Release(result.Handle)
				}
			}
		}
		body, err := l.Call(ctx, wire.IDs(wire.NewFrame(nil, wire.Get).Bool(true), ids), release)
		if err != nil {
			return err
		}
		all := make([]*Object, len(ids))
		reply := wire.NewReader(body)
		for i, id := range ids {
			result := reply.Result()
			if result.Presence != objects.Found {
				release(body)
				if result.Presence == objects.NoRoom {
					return status.Errorf(status.ResourceExhausted, "store full: object %s is spilled, and does not fit back in", id)
				}
				return fmt.Errorf("object %s %s: %w", id, absences[result.Presence], l.WhyEnded(ctx))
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

var absences = map[objects.Presence]string{
	objects.Absent:   "is not in the store",
	objects.Unsealed: "is not sealed yet",
	objects.Evicted:  "was evicted (pin it, or use a larger store)",
}
