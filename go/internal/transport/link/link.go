// Package link is a Go client's connection to a store: it matches replies to requests, and maps
// the store's memory. It is safe for concurrent use.
package link

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/ring"
	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Grace is how long a stalled store may delay a cancellation or a release.
const Grace = time.Second

// A Link stays open while it has references: its client's, each call's, and each view's.
// Closing it is what tells the store that none of its memory is visible here.
type Link struct {
	socket string
	conn   *net.UnixConn
	raw    syscall.RawConn
	ring   *ring.End // Nil if the socket carries the messages.
	sender sender
	receiver
	welcome    wire.Welcome
	memory     *memory
	references atomic.Int64
	lost       atomic.Bool
	ending     chan struct{} // Closed by EndCalls.
	whyEnding  error
	stalled    atomic.Bool // A release has waited in vain, and nothing has been heard since.

	mu      sync.Mutex
	pending map[uint32]chan Reply
	last    uint32
	err     error
}

// A Reply is a body or an error.
type Reply struct {
	Body []byte
	Err  error
}

func newReply(header wire.Header, body []byte) Reply {
	if code := status.Code(header.Kind); code != status.OK {
		return Reply{Err: status.Errorf(code, "%s", body)}
	}
	return Reply{Body: body}
}

// Ref adds a reference. The caller must have one.
func (l *Link) Ref() { l.references.Add(1) }

// Unref drops a reference.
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

// EndCalls ends each call, now or later, as if its context had. It may be called once.
func (l *Link) EndCalls(why error) {
	l.whyEnding = why
	close(l.ending)
}

// WhyEnded says why a call with this context was cancelled.
func (l *Link) WhyEnded(ctx context.Context) error {
	select {
	case <-l.ending:
		return cmp.Or(ctx.Err(), l.whyEnding)
	default:
		return ctx.Err()
	}
}

// Capacity is the store's.
func (l *Link) Capacity() int64 { return l.welcome.Capacity }

// Readable returns an object's data and metadata. Writing to them faults.
func (l *Link) Readable(ref objects.Ref) []byte {
	return l.memory.readable.Bytes[ref.Offset:][:ref.Size():ref.Size()]
}

// Writable returns an object's data and metadata.
func (l *Link) Writable(ref objects.Ref) []byte {
	return l.memory.writable.Bytes[ref.Offset:][:ref.Size():ref.Size()]
}

// Lost reports whether the store has gone.
func (l *Link) Lost() bool { return l.lost.Load() }

// Call sends a request and returns the body of its reply.
//
// When ctx ends it asks the store to cancel, and still returns the store's answer, so that
// a request never takes effect behind an error. Only if the store has stalled does it return
// first; undo, if not nil, then gets the body of a late success.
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
	return l.cancel(ctx, number, replies, undo)
}

func (l *Link) await(ctx context.Context, replies chan Reply) (reply Reply, ok bool) {
	if l.ring != nil {
		spell := l.spinning.Begin(spin.Now())
		defer func() { spell.End(spin.Now()) }()
		if l.spinFor(replies, &spell); len(replies) > 0 {
			return <-replies, true
		}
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

func (l *Link) cancel(ctx context.Context, number uint32, replies chan Reply, undo func(body []byte)) ([]byte, error) {
	l.addSleepers(1)
	l.sender.send(wire.NewFrame(nil, wire.Cancel).Finish(number))
	select {
	case reply := <-replies:
		l.addSleepers(-1)
		if status.CodeOf(reply.Err) == status.WaitEnded {
			return nil, fmt.Errorf("%w: %w", reply.Err, l.WhyEnded(ctx))
		}
		return reply.Body, reply.Err
	case <-time.After(Grace):
	}
	l.sender.send(wire.NewFrame(nil, wire.GiveUp).Finish(number))
	go func() {
		defer l.addSleepers(-1)
		if reply := <-replies; reply.Err == nil && undo != nil {
			undo(reply.Body)
		}
	}()
	return nil, status.Errorf(status.Unavailable, "the store at %s does not answer: %w", l.socket, l.WhyEnded(ctx))
}

// Release gives up one hold. The store can see that as soon as it returns, unless it has stalled.
func (l *Link) Release(handle objects.Handle) {
	var buffer [wire.HeaderSize + 17]byte
	flushed := l.sender.send(wire.NewFrame(buffer[:], wire.Release).Handle(handle).U64(1).Bool(false).Finish(0))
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
