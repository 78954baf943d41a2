// Package plasma is the client of a tfplasma store. It needs no cgo.
//
// Objects are read in place, in memory shared with the store. Whatever Get returns stays valid
// until its Release, even if the object is deleted, the client is closed or the store dies.
//
// Besides the errors that it lists, a call to the store may fail with ErrUnavailable, ErrClosed, or an error
// that matches that of its context. The last means that nothing has happened, so the call can be made again. A call on
// a queue that was deleted fails with ErrNotFound, and one that is given a released tensor with ErrInvalid.
package plasma

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Match these errors with errors.Is.
var (
	// ErrExists means that another object has the ID.
	ErrExists error = wire.AlreadyExists
	// ErrNotFound means that the object or queue does not exist.
	ErrNotFound error = wire.NotFound
	// ErrFull means that the store has no room, or that one of its limits is reached.
	ErrFull error = wire.ResourceExhausted
	// ErrInvalid means that an argument is not allowed.
	ErrInvalid error = wire.InvalidArgument
	// ErrUnavailable means that the store cannot be reached, or has gone.
	ErrUnavailable error = wire.Unavailable
	// ErrOutcomeUnknown means that a write's context ended, and that the store did not answer for another second. The
	// write may yet take effect, so to try it again could repeat it. The error also matches ErrUnavailable, but
	// not the context's.
	ErrOutcomeUnknown = link.ErrOutcomeUnknown
	// ErrClosed means that Client.Close was called.
	ErrClosed = errors.New("the client is closed")
)

// An ObjectID names an object. Any twenty bytes will do.
type ObjectID [20]byte

// NewObjectID returns a random ID.
func NewObjectID() (id ObjectID) {
	_, _ = rand.Read(id[:]) // It never fails.
	return id
}

// String returns the ID in hexadecimal.
func (id ObjectID) String() string { return wire.ID(id).String() }

// A Client is a connection to a store. It is safe for concurrent use, and a call that waits delays no other
// call. If the store is restarted, the client connects to the new one.
type Client struct {
	socket string
	life   context.Context // Close cancels it, by calling end.
	end    context.CancelCauseFunc

	mu     sync.Mutex
	link   *link.Link
	drafts map[*Draft]struct{}
}

// Connect connects to the store at the path socket, or at $TFPLASMA_SOCKET if socket is empty. The caller
// must close the client. It fails with ErrUnavailable if no store answers, and with ErrInvalid if there is no
// path.
func Connect(ctx context.Context, socket string) (*Client, error) {
	if socket == "" {
		if socket = os.Getenv("TFPLASMA_SOCKET"); socket == "" {
			return nil, wire.Errorf(wire.InvalidArgument, "no socket was given, and TFPLASMA_SOCKET is not set")
		}
	}
	l, err := link.Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	c := &Client{socket: anchored(socket), link: l, drafts: map[*Draft]struct{}{}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, nil
}

// anchored returns a path by which the client finds the socket again after the process has changed its directory,
// unless that would be too long for a socket.
func anchored(socket string) string {
	const longest = 107
	directory, err := os.Getwd()
	if err != nil || socket[0] == '/' || socket[0] == '@' || len(directory)+1+len(socket) > longest {
		return socket
	}
	return directory + "/" + socket
}

// Close ends the client's waiting calls and aborts its drafts. Objects and drafts may still be in use, so the
// connection stays open until Release or Abort has been called on each. Close always returns nil, and further
// calls do nothing.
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
		// The abort fails, harmlessly, if the draft has been sealed meanwhile.
		_, _ = d.link.Call(c.life, wire.AbortRequest{Handle: d.ref.Handle}.Frame(nil), nil)
	}
	c.link.Unref()
	return nil
}

// Capacity returns the most bytes of data and metadata that the store can hold.
func (c *Client) Capacity() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link.Capacity()
}

// Contains reports whether the store has a sealed object with this ID.
func (c *Client) Contains(ctx context.Context, id ObjectID) (bool, error) {
	reply, err := c.call(ctx, wire.ContainsRequest{ID: wire.ID(id)}.Frame(nil))
	return wire.ReadContainsReply(&reply).Found, err
}

// Delete removes objects, pinned or not, and ignores unknown IDs. An object that is held goes when its last
// hold is released. Until then it can be read, and its ID stays taken.
func (c *Client) Delete(ctx context.Context, ids ...ObjectID) error {
	_, err := c.call(ctx, wire.DeleteRequest{IDs: wire.AsIDs(ids)}.Frame(nil))
	return err
}

// Pin keeps a sealed object from eviction until Unpin or Delete, even after this client has gone. It fails
// with ErrNotFound if no sealed object has this ID.
func (c *Client) Pin(ctx context.Context, id ObjectID) error { return c.setPinned(ctx, id, true) }

// Unpin lets an object be evicted again. It fails with ErrNotFound if no sealed object has this ID.
func (c *Client) Unpin(ctx context.Context, id ObjectID) error { return c.setPinned(ctx, id, false) }

func (c *Client) setPinned(ctx context.Context, id ObjectID, pinned bool) error {
	_, err := c.call(ctx, wire.PinRequest{ID: wire.ID(id), Pinned: pinned}.Frame(nil))
	return err
}

// call sends a request and returns its reply. It is only for requests that grant no hold, because it ignores
// a reply that comes after ctx has ended.
func (c *Client) call(ctx context.Context, request wire.Frame) (reply wire.Reader, err error) {
	err = c.withLink(ctx, func(l *link.Link) error {
		body, err := l.Call(ctx, request, nil)
		reply = wire.NewReader(body)
		return err
	})
	return reply, err
}

// send sends a request that has no reply. It is dropped if the client is closed or the store has gone.
func (c *Client) send(request wire.Frame) {
	if l, err := c.acquire(nil); err == nil {
		defer l.Unref()
		l.Send(request)
	}
}

// withLink calls f with the client's link, after connecting again if the store had gone.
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

// acquire returns the client's link, with a reference that the caller must drop. If fresh is not nil, it
// replaces the client's link if that is lost, and is closed otherwise.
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
