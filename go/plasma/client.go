// Package plasma is the client of a tfplasma store. It needs no cgo.
//
// Objects are read in place, in memory shared with the store. Whatever Get returns stays valid
// until its Release, even if the object is deleted, the client is closed or the store dies.
package plasma

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Errors to match with errors.Is. A call that its context ended returns an error that matches
// the context's.
var (
	ErrExists      error = status.AlreadyExists
	ErrNotFound    error = status.NotFound
	ErrFull        error = status.ResourceExhausted
	ErrInvalid     error = status.InvalidArgument
	ErrUnavailable error = status.Unavailable
	ErrClosed            = errors.New("the client is closed")
)

// An ObjectID names an object. Any twenty bytes will do.
type ObjectID [20]byte

// NewObjectID returns a random ID.
func NewObjectID() (id ObjectID) {
	_, _ = rand.Read(id[:]) // It never fails.
	return id
}

// String returns the ID in hexadecimal.
func (id ObjectID) String() string { return objects.ID(id).String() }

// A Client is safe for concurrent use, and a call that waits holds up no other.
// If the store is restarted, the client connects to the new one.
type Client struct {
	socket string
	life   context.Context // Ends with Close.
	end    context.CancelCauseFunc

	mu     sync.Mutex
	link   *link.Link
	drafts map[*Draft]struct{}
}

// Connect connects to the store at socket, or at $TFPLASMA_SOCKET if socket is empty.
func Connect(ctx context.Context, socket string) (*Client, error) {
	if socket == "" {
		if socket = os.Getenv("TFPLASMA_SOCKET"); socket == "" {
			return nil, status.Errorf(status.InvalidArgument, "no socket was given, and TFPLASMA_SOCKET is not set")
		}
	}
	l, err := link.Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	c := &Client{socket: socket, link: l, drafts: map[*Draft]struct{}{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// Close ends the client's waits and aborts its drafts. The connection lasts until every Object
// is released and every Draft has had its Abort, since their memory is still visible.
func (c *Client) Close() error {
	c.mu.Lock()
	if c.life.Err() != nil {
		c.mu.Unlock()
		return nil
	}
	c.end(ErrClosed)
	c.link.EndCalls(ErrClosed)
	drafts := c.drafts
	c.drafts = nil
	c.mu.Unlock()
	for d := range drafts {
		_, _ = d.link.Call(c.life, wire.NewFrame(nil, wire.Abort).Handle(d.ref.Handle), nil) // It may be sealed by now.
	}
	c.link.Unref()
	return nil
}

// Capacity is the most bytes of data and metadata that the store holds.
func (c *Client) Capacity() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link.Capacity()
}

// Contains reports whether the store has a sealed object with this ID.
func (c *Client) Contains(ctx context.Context, id ObjectID) (bool, error) {
	reply, err := c.call(ctx, wire.NewFrame(nil, wire.Contains).ID(objects.ID(id)))
	return reply.Bool(), err
}

// Delete removes objects, pinned or not, and ignores unknown IDs. An object that is held goes
// when it is released; until then it can be read, and its ID is taken.
func (c *Client) Delete(ctx context.Context, ids ...ObjectID) error {
	_, err := c.call(ctx, wire.IDs(wire.NewFrame(nil, wire.Delete), ids))
	return err
}

// Pin keeps a sealed object from eviction until Unpin or Delete, whatever becomes of this client.
func (c *Client) Pin(ctx context.Context, id ObjectID) error { return c.setPinned(ctx, id, true) }

// Unpin lets a sealed object be evicted.
func (c *Client) Unpin(ctx context.Context, id ObjectID) error { return c.setPinned(ctx, id, false) }

func (c *Client) setPinned(ctx context.Context, id ObjectID, pinned bool) error {
	_, err := c.call(ctx, wire.NewFrame(nil, wire.Pin).ID(objects.ID(id)).Bool(pinned))
	return err
}

// call makes a request whose reply grants nothing that would have to be given back.
func (c *Client) call(ctx context.Context, request wire.Frame) (reply wire.Reader, err error) {
	err = c.withLink(ctx, func(l *link.Link) error {
		body, err := l.Call(ctx, request, nil)
		reply = wire.NewReader(body)
		return err
	})
	return reply, err
}

// withLink calls f with a live link.
func (c *Client) withLink(ctx context.Context, f func(*link.Link) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l, err := c.acquire(nil)
	if err != nil {
		return err
	}
	if l.Lost() {
		l.Unref()
		if l, err = c.redial(ctx); err != nil {
			return err
		}
		if l, err = c.acquire(l); err != nil {
			return err
		}
	}
	defer l.Unref()
	return f(l)
}

func (c *Client) redial(ctx context.Context) (*link.Link, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(ErrClosed) })()
	return link.Dial(ctx, c.socket)
}

// acquire returns a reference to the client's link. It consumes fresh, if that is not nil,
// and uses it to replace a lost link.
func (c *Client) acquire(fresh *link.Link) (*link.Link, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	closed := c.life.Err() != nil
	if fresh != nil {
		if !closed && c.link.Lost() {
			c.link, fresh = fresh, c.link
		}
		fresh.Unref()
	}
	if closed {
		return nil, ErrClosed
	}
	c.link.Ref()
	return c.link, nil
}
