// Package plasmaproto serves the protocol of Arrow's Plasma 11, over the same objects as the native
// protocol. docs/protocol.md describes it. It does no I/O of its own, and runs on the event loop.
package plasmaproto

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Opening is the protocol's version, with which every frame starts.
const Opening = "\x00\x00\x00\x00\x00\x00\x00\x00"

const headerSize = 24

// A Peer serves one Plasma client. A reply does not say which request it answers, so a Peer handles
// one request at a time.
type Peer struct {
	protocol.Store
	*protocol.RequestQueue
	transport protocol.Transport
	session   *objects.Session
	builder   builder

	holds        map[wire.ID]hold // One release ends all the holds on an ID.
	mapped       map[int32]int64  // The length of each segment that the client has been sent.
	subscription *subscription

	replying      bool // A request has started, and has no reply yet.
	expectsOutlet bool // The next byte carries the socket on which a subscriber wants notifications.
	stopTimer     func()
	closed        bool
}

type hold struct {
	handle wire.Handle
	count  uint64
}

// NewPeer returns a Peer that serves store to the process pid, and replies through transport.
func NewPeer(store protocol.Store, transport protocol.Transport, pid int32) *Peer {
	p := &Peer{
		Store: store, transport: transport, session: store.Table.NewSession(pid), builder: newBuilder(),
		holds: map[wire.ID]hold{}, mapped: map[int32]int64{}, stopTimer: func() {},
	}
	p.RequestQueue = protocol.NewRequestQueue(store.Loop, transport, protocol.Handler{
		Handle:            p.handle,
		DependsOnReleases: p.dependsOnReleases,
		Busy:              func() bool { return p.replying },
	})
	return p
}

// Close ends the client's holds, waits and subscription.
func (p *Peer) Close() {
	p.closed = true
	p.Clear()
	p.stopTimer()
	if p.subscription != nil {
		p.subscription.end()
	}
	p.session.Close()
}

// Receive handles the whole messages at the start of input, and returns their size. It fails on a
// malformed message, and the caller must then close the connection.
func (p *Peer) Receive(input []byte) (consumed int, err error) {
	for n := 1; n > 0 && err == nil; consumed += n {
		n, err = p.receiveOne(input[consumed:])
	}
	return consumed, err
}

func (p *Peer) receiveOne(input []byte) (consumed int, err error) {
	if p.expectsOutlet && len(input) > 0 {
		p.expectsOutlet = false
		return 1, p.subscribe()
	}
	if len(input) < headerSize {
		return 0, nil
	}
	kind, size := binary.LittleEndian.Uint64(input[8:]), binary.LittleEndian.Uint64(input[16:])
	if string(input[:len(Opening)]) != Opening || kind > math.MaxUint32 {
		return 0, fmt.Errorf("a frame starts with %x", input[:16])
	}
	if err := wire.CheckSize(size, p.Table.Capacity()); err != nil || size > uint64(len(input)-headerSize) {
		return 0, err
	}
	message := protocol.Request{Kind: uint32(kind), Body: input[headerSize:][:size]}
	if isBulk(message) {
		p.Admit(message)
		return headerSize + int(size), nil
	}
	r, err := parseRequest(message.Kind, message.Body)
	switch {
	case err != nil:
	case kind == disconnect:
		p.transport.Hangup()
	case kind == release:
		p.release(r.ids[0])
	case kind == subscribe:
		p.expectsOutlet = true
	default:
		p.Admit(message)
	}
	return headerSize + int(size), err
}

// SizeOf returns the whole size of the message that has this start.
func (*Peer) SizeOf(start []byte) int {
	return headerSize + int(binary.LittleEndian.Uint64(start[16:]))
}

// isBulk reports whether a message names so many objects that to parse it is long work.
func isBulk(message protocol.Request) bool {
	withLists := []uint32{get, deleteObjects, refreshLRU, createAndSealBatch}
	return message.IsLarge() && slices.Contains(withLists, message.Kind)
}

// dependsOnReleases reports whether the answer could change with a release that another client has
// sent but the store has not yet read.
func (p *Peer) dependsOnReleases(message protocol.Request) bool {
	r, _ := parseRequest(message.Kind, message.Body) // Receive has checked it.
	switch message.Kind {
	case list, evict, debugString, refreshLRU:
		return true
	case get:
		return p.Table.AnySpilled(r.ids)
	case create, createAndSeal, createAndSealBatch, contains, deleteObjects:
		return !p.session.Fits(r.size()) || slices.ContainsFunc(r.ids, p.session.HeldByOthers)
	}
	return false
}

func (p *Peer) hold(id wire.ID, handle wire.Handle) {
	p.holds[id] = hold{handle, p.holds[id].count + 1}
}

func (p *Peer) release(id wire.ID) {
	if h, held := p.holds[id]; held {
		delete(p.holds, id)
		p.session.Release(h.handle, h.count)
	}
}

// reply answers a request of the given type, and lets the next one start.
func (p *Peer) reply(request int64, root offset) {
	if message := p.builder.finish(root, 0, request+1); !p.closed {
		p.transport.Send(message)
		p.startNext()
	}
}

// replyAside is reply for a message that build makes in about count steps. build must not touch the store. sent, if it
// is not nil, is called once the message has been sent.
func (p *Peer) replyAside(request int64, count int, build func(builder) offset, sent func()) {
	var message []byte
	b, send := &p.builder, p.transport.Send
	if count > objects.SliceSize {
		b, send = new(newBuilder()), p.transport.SendOwned
	}
	p.Table.Aside(count, func() { message = b.finish(build(*b), 0, request+1) }, func() {
		if p.closed {
			return
		}
		if send(message); sent != nil {
			sent()
		}
		p.startNext()
	})
}

func (p *Peer) startNext() {
	p.replying = false
	p.Resume()
}
