package server

import (
	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/eventloop"
	"github.com/tfplasma/tfplasma/go/internal/transport/ring"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A ringPort carries a connection's messages through a ring. The socket then serves only to show that the
// client is alive, and to carry doorbells.
type ringPort struct {
	conn    *conn
	end     *ring.End // It is nil once the port is closed.
	source  eventloop.Source
	backlog []byte // The replies that do not fit in the ring yet.
}

// doorbell is the byte that one end writes to the socket to wake the other.
var doorbell = []byte{0}

func (c *conn) SendWithFDAndRing(b []byte, fd int) error {
	end, ringFD, err := ring.Create()
	if isOutOfDescriptors(err) {
		return errOutOfDescriptors()
	} else if err != nil {
		return wire.Errorf(wire.Unavailable, "the store cannot make the shared memory for a connection: %w", err)
	}
	defer unix.Close(ringFD)
	// This is the socket's first message, so there is room for it unless the client has gone.
	if !c.outbox.write(&packet{bytes: b, rights: unix.UnixRights(fd, ringFD)}) {
		c.Hangup()
	}
	p := &ringPort{conn: c, end: end}
	p.source, c.port = eventloop.Source{Serve: p.serve, Sleep: p.sleep}, p
	return nil
}

func (p *ringPort) readSocket() (n int, more bool, err error) {
	doorbells := p.conn.server.readBuffer
	if n, err = unix.Read(p.conn.fd, doorbells); n > 0 {
		p.startPolling()
	}
	return n, n == len(doorbells), err
}

// listens is true even while input is paused, because a doorbell may mean that there is room for replies.
func (*ringPort) listens() bool { return true }

func (p *ringPort) resume()     { p.startPolling() }
func (p *ringPort) drain()      { p.serve() }
func (p *ringPort) unsent() int { return len(p.backlog) }

func (p *ringPort) startPolling() {
	if p.end != nil {
		p.end.SetAsleep(false)
		p.conn.server.store.Loop.Heat(&p.source)
	}
}

func (p *ringPort) canRead() bool  { return p.conn.takesInput() && p.end.Readable() }
func (p *ringPort) canWrite() bool { return len(p.backlog) > 0 && p.end.Writable() }

func (p *ringPort) serve() (worked bool) {
	if p.end == nil {
		return false
	}
	if worked = p.canWrite(); worked {
		p.setBacklog(p.write(p.backlog))
		p.conn.peer.Resume()
	}
	if !p.canRead() {
		return worked
	}
	if input, err := p.end.Read(p.conn.server.readBuffer[:0]); err != nil {
		p.conn.StopServing(err)
	} else {
		p.conn.receive(input)
	}
	return true
}

func (p *ringPort) sleep() bool {
	if p.end == nil {
		return true
	}
	if p.end.SetAsleep(true); !p.canRead() && !p.canWrite() {
		return true
	}
	p.end.SetAsleep(false)
	return false
}

func (p *ringPort) send(b []byte, owned bool) {
	if len(p.backlog) == 0 {
		b = p.write(b)
	}
	if len(b) > 0 && p.end != nil {
		if !owned || len(p.backlog) > 0 {
			b = append(p.backlog, b...)
		}
		p.setBacklog(b)
		p.startPolling()
	}
}

// write sends what fits in the ring, and returns the rest.
func (p *ringPort) write(b []byte) []byte {
	if p.end == nil {
		return nil
	}
	count := p.end.Write(b)
	if count > 0 && p.end.ClaimDoorbell() {
		// If the socket is full, it already has doorbells that will wake the client.
		_ = unix.Sendto(p.conn.fd, doorbell, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, nil)
	}
	return b[count:]
}

func (p *ringPort) setBacklog(backlog []byte) {
	if p.backlog = backlog; len(backlog) == 0 {
		p.backlog = nil
	}
	p.end.SetBlocked(p.backlog != nil)
	p.conn.updateEvents()
}

func (p *ringPort) close() {
	p.end.Close()
	p.end, p.backlog = nil, nil
}
