// Package native serves the native protocol: it translates frames into calls on the object table.
// It does no I/O of its own, and runs on the store's event loop.
package native

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// maxWorking is how many requests of one client may have memory prepared or hashed at once.
	maxWorking = 8
	// maxKeptScratch is the size of the largest buffer that is kept for the next reply.
	maxKeptScratch = 4 << 10
)

// A Peer serves one client.
type Peer struct {
	protocol.Store
	*protocol.RequestQueue
	transport protocol.Transport
	session   *objects.Session
	member    *queues.Member
	greeted   bool

	cancels   map[uint32]func() // By number, how to cancel each request that has no reply yet.
	pageLocks map[int64]int     // How many page-locks the client has on each piece of the arena.
	working   int               // How many requests count against maxWorking.
	longWork  int               // How many requests are being decoded or answered over several rounds.
	closed    bool

	frame []byte    // A buffer that replies reuse.
	ids   []wire.ID // A buffer that the decoding of requests reuses.
}

// NewPeer starts to serve the process pid.
func NewPeer(store protocol.Store, transport protocol.Transport, pid int32) *Peer {
	p := &Peer{
		Store: store, transport: transport, session: store.Table.NewSession(pid),
		cancels: map[uint32]func(){}, pageLocks: map[int64]int{},
	}
	p.member = store.Queues.NewMember(p.session, p.notify)
	p.RequestQueue = protocol.NewRequestQueue(store.Loop, transport, protocol.Handler{
		Handle:            p.handle,
		DependsOnReleases: p.dependsOnReleases,
		Busy:              func() bool { return p.working >= maxWorking || p.longWork > 0 },
		MustWait:          p.namesBusyQueue,
	})
	return p
}

// Close ends the client's waits and releases all that it holds.
func (p *Peer) Close() {
	p.closed = true
	p.Clear()
	p.endPageLocksLater()
	p.member.Close()
	p.session.Close()
}

// Receive handles the complete messages at the start of input, and returns how many bytes they took. An error
// means that the client broke the protocol. It has been told so, and only Close may follow.
func (p *Peer) Receive(input []byte) (consumed int, err error) {
	if !p.greeted {
		if len(input) < wire.HelloSize {
			return 0, nil
		}
		hello := wire.NewReader(input[len(wire.Magic):])
		if err := p.greet(wire.ReadHello(&hello)); err != nil {
			p.fail(0, err)
			return 0, err
		}
		consumed = wire.HelloSize
	}
	for len(input)-consumed >= wire.HeaderSize {
		header, rest := wire.ParseHeader(input[consumed:]), input[consumed+wire.HeaderSize:]
		if err := wire.CheckSize(header.Size, p.Table.Capacity()); err != nil {
			p.fail(header.Request, err)
			return consumed, err
		}
		if header.Size > uint64(len(rest)) {
			break
		}
		request := protocol.Request{Kind: header.Kind, Number: header.Request, Body: rest[:header.Size]}
		if header.Kind == wire.KindOfRelease {
			p.handle(request)
		} else {
			p.Admit(request)
		}
		consumed += wire.HeaderSize + int(header.Size)
	}
	return consumed, nil
}

// SizeOf returns the whole size of the message that has this start.
func (*Peer) SizeOf(start []byte) int { return wire.HeaderSize + int(wire.ParseHeader(start).Size) }

func (p *Peer) greet(hello wire.Hello) error {
	if err := wire.CheckVersions(hello.Version, wire.Version); err != nil {
		return err
	}
	p.greeted, p.member.LaneLimit = true, int(min(hello.Lanes, wire.MostLanes))
	welcome := wire.Welcome{
		Version: wire.Version, Session: p.session.ID, Capacity: p.Table.Capacity(),
		FileSize: int64(len(p.Arena.Bytes())),
	}
	return p.transport.SendWithFDAndRing(welcome.Append(p.ok()).Finish(0), p.Arena.FD())
}

func (p *Peer) notify(request uint32, text string) {
	p.reply(request, append(wire.NewFrame(p.frame, wire.Notice), text...))
}

// startWork counts a request against maxWorking, and records how to cancel it. The caller must lower
// p.working again when the work ends, usually by finishWork.
func (p *Peer) startWork(request uint32, cancel func()) {
	p.working++
	p.cancels[request] = cancel
}

func (p *Peer) finishWork(request uint32) {
	delete(p.cancels, request)
	p.working--
	p.Resume()
}

func (p *Peer) ok() wire.Frame { return wire.NewFrame(p.frame, uint32(wire.OK)) }

func (p *Peer) fail(request uint32, err error) { p.reply(request, wire.ErrorFrame(p.frame, err)) }

func (p *Peer) reply(request uint32, frame wire.Frame) {
	if p.closed { // Long work may outlast its client.
		return
	}
	p.transport.Send(frame.Finish(request))
	if cap(frame) <= maxKeptScratch {
		p.frame = frame
	}
}
