package plasma

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// An Option changes how an object is sealed.
type Option func(*options)

type options struct{ pin bool }

// Pinned pins the object as it is sealed, so that it cannot be evicted in between. See Client.Pin.
func Pinned() Option { return func(o *options) { o.pin = true } }

func collect(given []Option) (o options) {
	for _, option := range given {
		option(&o)
	}
	return o
}

// A Draft is an object that its writer is filling in place. No one can read it until Seal. Defer a call of
// Abort, which does nothing after a successful Seal.
type Draft struct {
	client *Client
	link   *link.Link
	ref    wire.Ref

	mu    sync.Mutex
	done  bool
	guard *link.Guard // It is nil until Data is first called.
}

// Create returns a draft with size bytes of arbitrary data and a copy of metadata, for the caller to fill and
// seal. To make room, the store spills the least recently used objects, or evicts them if it is a cache.
//
// If that would not be enough, or the disk is full, Create fails with ErrFull. It fails with ErrExists if id is
// taken, and with ErrInvalid if size is negative.
func (c *Client) Create(ctx context.Context, id ObjectID, size int64, metadata []byte) (draft *Draft, err error) {
	err = c.withLink(ctx, func(l *link.Link) error {
		request := wire.CreateRequest{ID: wire.ID(id), DataSize: size, MetadataSize: int64(len(metadata))}.Frame(nil)
		body, err := l.Call(ctx, request, func(late []byte) { l.Release(refIn(late).Handle) })
		if err != nil {
			return err
		}
		l.Ref()
		draft = &Draft{client: c, link: l, ref: refIn(body)}
		copy(l.Writable(draft.ref)[size:], metadata)
		if !c.track(draft) {
			draft.Abort()
			draft = nil
			return ErrClosed
		}
		return nil
	})
	return draft, err
}

// refIn decodes the reply to a create or an offer.
func refIn(body []byte) wire.Ref {
	reply := wire.NewReader(body)
	return wire.ReadRef(&reply)
}

// track records the draft, so that Close can abort it. It returns false if the client is already closed.
func (c *Client) track(d *Draft) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drafts != nil {
		c.drafts[d] = struct{}{}
	}
	return c.drafts != nil
}

// Data returns the bytes to fill, which are 64-byte aligned. They must not be touched after Seal succeeds or
// Abort is called, and Data then returns nil. A write after that may fault, but never reaches the store.
func (d *Draft) Data() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.done {
		return nil
	}
	if d.guard == nil {
		d.guard = d.link.Guard(d.ref)
	}
	return d.guard.Bytes
}

// Seal publishes the object, which never changes again. It fails with ErrInvalid if the draft is already
// sealed or aborted.
func (d *Draft) Seal(ctx context.Context, options ...Option) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.done:
		return wire.Errorf(wire.InvalidArgument, "the draft is already sealed or aborted")
	case d.client.life.Err() != nil:
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	}
	request := wire.SealRequest{Handle: d.ref.Handle, Pin: collect(options).pin}.Frame(nil)
	if d.guard != nil {
		if err := d.guard.Revoke(); err != nil {
			return err
		}
	}
	if _, err := d.link.Call(ctx, request, nil); err != nil {
		if d.guard != nil {
			return errors.Join(err, d.guard.Restore())
		}
		return err
	}
	d.finish()
	return nil
}

// Abort discards the draft and frees its ID, unless it is sealed.
func (d *Draft) Abort() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.done {
		d.finish()
	}
}

func (d *Draft) finish() {
	if d.done = true; d.guard != nil {
		d.guard.Close()
	}
	d.client.mu.Lock()
	delete(d.client.drafts, d)
	d.client.mu.Unlock()
	d.link.Release(d.ref.Handle)
	d.link.Unref()
}

// Put stores a copy of data and metadata as a sealed object. It makes room, and fails, as Create does.
//
// If ctx ends first, Put fails with an error that matches ctx's. The object has then not been stored and never will
// be, so it is safe to put it again. Only a store that has stalled leaves that open: see ErrOutcomeUnknown.
func (c *Client) Put(ctx context.Context, id ObjectID, data, metadata []byte, options ...Option) error {
	return c.put(ctx, id, int64(len(data)), metadata, options, func(into []byte) { memcopy.Copy(into, data) })
}

func (c *Client) put(
	ctx context.Context, id ObjectID, size int64, metadata []byte, options []Option, fill func([]byte),
) error {
	if size+int64(len(metadata)) <= wire.InlineLimit {
		request := wire.PutRequest{
			ID: wire.ID(id), DataSize: size, MetadataSize: int64(len(metadata)), Pin: collect(options).pin,
		}.Frame(nil)
		// The contents come last, so fill can write them straight into the frame.
		start := len(request)
		request = slices.Grow(request, int(size)+len(metadata))[:start+int(size)]
		fill(request[start:])
		_, err := c.call(ctx, append(request, metadata...))
		return err
	}
	draft, err := c.Create(ctx, id, size, metadata)
	if err != nil {
		return err
	}
	defer draft.Abort()
	fill(draft.link.Writable(draft.ref)[:size]) // Only a user's code needs a guard.
	return draft.Seal(ctx, options...)
}
