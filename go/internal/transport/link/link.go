// Package link is a Go client's connection to a store: it matches replies to requests, and maps
// the store's memory. It is safe for concurrent use.
package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/ring"
	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Grace is how long a cancellation or a release waits for a store that does not respond.
const Grace = time.Second

// ErrOutcomeUnknown is package plasma's error of that name.
var ErrOutcomeUnknown = errors.New("the call may yet take effect")

// A Link is one connection to a store. It stays open while it has references: its client's, one for each
// call, and one for each view. Closing it lets the store reuse all the memory that it holds.
type Link struct {
	socket string
	conn   *net.UnixConn
	raw    syscall.RawConn
	ring   *ring.End
	sender sender
	receiver
	seating
	welcome    wire.Welcome
	memory     *memory
	references atomic.Int64
	lost       atomic.Bool
	ending     chan struct{} // EndCalls closes it, after setting whyEnding.
	whyEnding  error
	stalled    atomic.Bool // A release has timed out, and no reply has arrived since.

	mu      sync.Mutex
	pending map[uint32]chan Reply
	last    uint32 // The number of the latest request.
	err     error
}

// A Reply is the store's answer to a request: either a body or an error.
type Reply struct {
	Body []byte
	Err  error
}

func newReply(header wire.Header, body []byte) Reply {
	if code := wire.Code(header.Kind); code != wire.OK {
		return Reply{Err: wire.Errorf(code, "%s", body)}
	}
	return Reply{Body: body}
}

// Ref adds a reference. The caller must already have one.
func (l *Link) Ref() { l.references.Add(1) }

// Unref drops a reference. Dropping the last one closes the link and unmaps the store's memory.
func (l *Link) Unref() {
	if l.references.Add(-1) == 0 {
		_ = l.conn.Close()
		l.unmap()
	}
}

func (l *Link) unmap() {
	l.sender.stop()
	l.readMu.Lock()
	defer l.readMu.Unlock()
	if l.unmapped = true; l.ring != nil {
		l.ring.Close()
	}
	if l.memory != nil {
		l.memory.close()
	}
}

// EndCalls cancels every call, now or later, as if its context had ended with the error why. Call it at most
// once.
func (l *Link) EndCalls(why error) {
	l.whyEnding = why
	close(l.ending)
	l.closeLanes()
}

// WhyEnded returns why a call with this context was cancelled: the context's error, or else that of EndCalls.
func (l *Link) WhyEnded(ctx context.Context) error {
	select {
	case <-l.ending:
		return cmp.Or(ctx.Err(), l.whyEnding)
	default:
		return ctx.Err()
	}
}

// Capacity returns how many bytes the store can hold.
func (l *Link) Capacity() int64 { return l.welcome.Capacity }

// Readable returns an object's data and metadata. Writing to them crashes the process.
func (l *Link) Readable(ref wire.Ref) []byte {
	return l.memory.readable.Bytes[ref.Offset:][:ref.Size():ref.Size()]
}

// Writable returns a draft's data and metadata, for its writer to fill.
func (l *Link) Writable(ref wire.Ref) []byte {
	return l.memory.writable.Bytes[ref.Offset:][:ref.Size():ref.Size()]
}

// Lost reports whether the store has gone.
func (l *Link) Lost() bool { return l.lost.Load() }

func (l *Link) lossError() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// Call sends a request, and returns the body of its reply or the store's error. It fails with Unavailable if
// the store has gone.
//
// When ctx ends, Call asks the store to cancel the request, and then returns the store's answer. So a call
// that returns an error has had no effect, unless the store failed to answer within Grace and the error is
// ErrOutcomeUnknown. If the request succeeds after that, undo gets the reply's body, and should release what it grants.
// undo may be nil.
func (l *Link) Call(ctx context.Context, request wire.Frame, undo func(body []byte)) ([]byte, error) {
	if err := wire.CheckSize(uint64(len(request)-wire.HeaderSize), l.Capacity()); err != nil {
		return nil, err
	}
	number, replies, err := l.register()
	if err != nil {
		return nil, err
	}
	l.sender.send(request.Finish(number))
	if reply, ok := l.await(ctx, replies); ok {
		replyChannels.Put(replies)
		return reply.Body, reply.Err
	}
	return l.cancel(ctx, wire.ParseHeader(request), replies, undo)
}

// Send sends a request that has no reply.
func (l *Link) Send(request wire.Frame) { l.sender.send(request.Finish(0)) }

// GiveUp asks the store to undo a take, which also ends the holds that it granted. take is the frame that was
// passed to Call.
func (l *Link) GiveUp(take wire.Frame) {
	l.sender.send(wire.GiveUpRequest{}.Frame(nil).Finish(wire.ParseHeader(take).Request))
}

func (l *Link) await(ctx context.Context, replies chan Reply) (reply Reply, ok bool) {
	spell := l.spinning.Begin(spin.Now())
	defer func() { spell.End(spin.Now()) }()
	if l.spinFor(replies, &spell); len(replies) > 0 {
		return <-replies, true
	}
	l.addSleepers(1)
	defer l.addSleepers(-1)
	select {
	case reply := <-replies:
		return reply, true
	case <-ctx.Done():
	case <-l.ending:
	}
	return Reply{}, false
}

func (l *Link) cancel(ctx context.Context, request wire.Header, replies chan Reply, undo func([]byte)) ([]byte, error) {
	number := request.Request
	l.addSleepers(1)
	l.sender.send(wire.CancelRequest{}.Frame(nil).Finish(number))
	select {
	case reply := <-replies:
		l.addSleepers(-1)
		if wire.CodeOf(reply.Err) == wire.WaitEnded {
			return nil, fmt.Errorf("%w: %w", reply.Err, l.WhyEnded(ctx))
		}
		return reply.Body, reply.Err
	case <-time.After(Grace):
	}
	l.sender.send(wire.GiveUpRequest{}.Frame(nil).Finish(number))
	go func() {
		defer l.addSleepers(-1)
		if reply := <-replies; reply.Err == nil && undo != nil {
			undo(reply.Body)
		}
	}()
	if wire.IsLasting(request.Kind) {
		return nil, wire.Errorf(wire.Unavailable, "the store at %s does not answer, so %w", l.socket, ErrOutcomeUnknown)
	}
	return nil, wire.Errorf(wire.Unavailable, "the store at %s does not answer: %w", l.socket, l.WhyEnded(ctx))
}

// Release ends one hold. When it returns, the request is where the store can read it, unless the store has
// stopped reading.
func (l *Link) Release(handle wire.Handle) {
	var buffer [wire.HeaderSize + 17]byte
	flushed := l.sender.send(wire.ReleaseRequest{Handle: handle, Count: 1}.Frame(buffer[:]).Finish(0))
	if flushed != nil && !l.stalled.Load() {
		select {
		case <-flushed:
		case <-time.After(Grace):
			l.stalled.Store(true)
		}
	}
}

var replyChannels = sync.Pool{New: func() any { return make(chan Reply, 1) }}

func (l *Link) register() (uint32, chan Reply, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return 0, nil, l.err
	}
	for l.last++; l.pending[l.last] != nil; {
		l.last++
	}
	replies := replyChannels.Get().(chan Reply)
	l.pending[l.last] = replies
	return l.last, replies, nil
}
