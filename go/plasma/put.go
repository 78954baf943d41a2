package plasma

import (
	"context"
	"slices"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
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

// A Draft is an object that its writer is filling in place. No one can read it until Seal.
// Defer its Abort, which does nothing after a Seal.
type Draft struct {
	client *Client
	link   *link.Link
	ref    objects.Ref

	mu   sync.Mutex
	done bool
}

// Create makes a draft of size bytes, with arbitrary contents. It evicts the least recently used
// objects if it must, and none if that would not be enough: then it fails with ErrFull.
func (c *Client) Create(ctx context.Context, id ObjectID, size int64, metadata []byte) (draft *Draft, err error) {
	err = c.withLink(ctx, func(l *link.Link) error {
		request := wire.NewFrame(nil, wire.Create).ID(objects.ID(id)).I64(size).I64(int64(len(metadata)))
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

func refIn(body []byte) objects.Ref {
	reply := wire.NewReader(body)
	return reply.Ref()
}

// track lets Close find the draft, or returns false if it is too late for that.
func (c *Client) track(d *Draft) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.drafts != nil {
		c.drafts[d] = struct{}{}
	}
	return c.drafts != nil
}

// Data is 64-byte aligned. It must not be touched after Seal succeeds or Abort is called;
// from then on Data returns nil.
func (d *Draft) Data() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.done {
		return nil
	}
	return d.link.Writable(d.ref)[:d.ref.DataSize:d.ref.DataSize]
}

// Seal publishes the object, which never changes again.
func (d *Draft) Seal(ctx context.Context, options ...Option) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.done:
		return status.Errorf(status.InvalidArgument, "the draft is already sealed or aborted")
	case d.client.life.Err() != nil:
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	}
	request := wire.NewFrame(nil, wire.Seal).Handle(d.ref.Handle).Bool(collect(options).pin)
	if _, err := d.link.Call(ctx, request, nil); err != nil {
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
	d.done = true
	d.client.mu.Lock()
	delete(d.client.drafts, d)
	d.client.mu.Unlock()
	d.link.Release(d.ref.Handle)
	d.link.Unref()
}

// Put stores a copy of data and metadata as a sealed object. It makes room as Create does.
func (c *Client) Put(ctx context.Context, id ObjectID, data, metadata []byte, options ...Option) error {
	return c.put(ctx, id, int64(len(data)), metadata, options, func(into []byte) { memcopy.Copy(into, data) })
}

func (c *Client) put(ctx context.Context, id ObjectID, size int64, metadata []byte, options []Option, fill func([]byte)) error {
	if size+int64(len(metadata)) <= wire.InlineLimit {
		request := wire.NewFrame(nil, wire.Put).ID(objects.ID(id)).I64(size).I64(int64(len(metadata))).Bool(collect(options).pin)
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
	fill(draft.Data())
	return draft.Seal(ctx, options...)
}
