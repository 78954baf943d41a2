// Package native serves the native protocol: it translates frames into calls on the object table.
// It does no I/O of its own, and runs on the store's event loop.
package native

import (
	"bytes"
	"encoding/binary"

	"github.com/tfplasma/tfplasma/go/internal/arena"
	"github.com/tfplasma/tfplasma/go/internal/eventloop"
	"github.com/tfplasma/tfplasma/go/internal/objects"
	"github.com/tfplasma/tfplasma/go/internal/status"
	"github.com/tfplasma/tfplasma/go/internal/wire"
)

const (
	maxBacklogBytes = 1 << 20
	maxBacking      = 8 // Creates of one peer that wait for memory.
	maxKeptScratch  = 4 << 10
)

// A Store is what all peers share.
type Store struct {
	Loop  *eventloop.Loop
	Arena *arena.Arena
	Table *objects.Table
}

// A Transport carries bytes to one client. No method blocks.
type Transport interface {
	// Send copies b.
	Send(b []byte)
	// SendWithFD must come before any Send.
	SendWithFD(b []byte, fd int)
	// Congested reports whether the client is far behind in reading. Peer.Resume follows when it is not.
	Congested() bool
	// PauseInput stops or restarts the calls of Peer.Receive.
	PauseInput(paused bool)
}

// A Peer is one client.
//
// Its requests start in the order of their arrival. One goes to the backlog if the client is not
// reading its replies, or if its answer depends on releases that other clients may have sent:
// then it runs after the loop's next round, which reads them. Releases never wait.
type Peer struct {
	Store
	transport Transport
	session   *objects.Session
	greeted   bool

	backlog      []request
	backlogBytes int
	resuming     bool

	cancels map[uint32]func() // Of the requests that have started and have no reply yet.
	backing int

	frame []byte       // Scratch for replies.
	ids   []objects.ID // Scratch for requests.
}

type request struct {
	wire.Header
	body  []byte
	round uint64
}

// NewPeer starts to serve the process pid.
func NewPeer(store Store, transport Transport, pid int32) *Peer {
	return &Peer{Store: store, transport: transport, session: store.Table.NewSession(pid), cancels: map[uint32]func(){}}
}

// Close lets go of all that the client had.
func (p *Peer) Close() {
	p.backlog = nil
	p.session.Close()
}

// Receive handles the whole messages at the start of input, and returns their size.
// After an error the stream makes no sense: the client has been told, and only Close may follow.
func (p *Peer) Receive(input []byte) (consumed int, err error) {
	if !p.greeted {
		if len(input) < wire.HelloSize {
			return 0, nil
		}
		if err := p.greet(binary.LittleEndian.Uint64(input[len(wire.Magic):])); err != nil {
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
		p.admit(request{header, rest[:header.Size], p.Loop.Round()})
		consumed += wire.HeaderSize + int(header.Size)
	}
	return consumed, nil
}

func (p *Peer) greet(version uint64) error {
	if version == 0 {
		err := status.Errorf(status.InvalidArgument, "this store speaks protocol versions 1 to %d, not 0", wire.Version)
		p.fail(0, err)
		return err
	}
	p.greeted = true
	welcome := p.ok().Welcome(wire.Welcome{
		Version:  uint32(min(version, wire.Version)),
		Session:  p.session.ID,
		Capacity: p.Table.Capacity(),
		FileSize: int64(len(p.Arena.Bytes())),
	})
	p.transport.SendWithFD(welcome.Finish(0), p.Arena.FD())
	return nil
}

func (p *Peer) admit(r request) {
	if r.Kind == wire.Release || len(p.backlog) == 0 && !p.overloaded() && !p.dependsOnReleases(r) {
		p.handle(r)
		return
	}
	r.body = bytes.Clone(r.body)
	p.backlog = append(p.backlog, r)
	p.countBacklog(wire.HeaderSize + len(r.body))
	p.Resume()
}

func (p *Peer) overloaded() bool { return p.transport.Congested() || p.backing >= maxBacking }

func (p *Peer) countBacklog(change int) {
	p.backlogBytes += change
	p.transport.PauseInput(p.backlogBytes > maxBacklogBytes)
}

// Resume schedules the backlog.
func (p *Peer) Resume() {
	if len(p.backlog) > 0 && !p.resuming && !p.overloaded() {
		p.resuming = true
		p.Loop.AfterNextRound(p.runBacklog)
	}
}

func (p *Peer) runBacklog() {
	for len(p.backlog) > 0 && !p.overloaded() && p.backlog[0].round < p.Loop.Round() {
		r := p.backlog[0]
		p.backlog[0] = request{}
		p.backlog = p.backlog[1:]
		p.countBacklog(-wire.HeaderSize - len(r.body))
		p.handle(r)
	}
	p.resuming = false
	p.Resume()
}

func (p *Peer) ok() wire.Frame { return wire.NewFrame(p.frame, uint32(status.OK)) }

func (p *Peer) fail(request uint32, err error) { p.reply(request, wire.ErrorFrame(p.frame, err)) }

func (p *Peer) reply(request uint32, frame wire.Frame) {
	p.transport.Send(frame.Finish(request))
	if cap(frame) <= maxKeptScratch {
		p.frame = frame
	}
}
