package server

import (
	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/eventloop"
	"github.com/tfplasma/tfplasma/go/internal/transport/ring"
)

// A ringPort carries a conn's messages, whose socket is then only a doorbell and a sign of life.
type ringPort struct {
	conn    *conn
	end     *ring.End // Nil once closed.
	source  eventloop.Source
	backlog []byte
}

var doorbell = []byte{0}

func (c *conn) SendWithFDAndRing(b []byte, fd int) bool {
	end, ringFD, err := ring.Create()
	if err != nil {
		c.server.log.Warn("a client gets the slower socket in place of a ring", "pid", c.pid, "error", err)
		return false
	}
	defer unix.Close(ringFD)
	// This is the socket's first message, so it goes at once or never.
	if !c.outbox.write(&piece{b, unix.UnixRights(fd, ringFD)}) {
		c.Hangup()
	}
	p := &ringPort{conn: c, end: end}
	p.source, c.port = eventloop.Source{Serve: p.serve, Sleep: p.sleep}, p
	return true
}

func (p *ringPort) readSocket() (n int, more bool, err error) {
	doorbells := p.conn.server.readBuffer
	if n, err = unix.Read(p.conn.fd, doorbells); n > 0 {
		p.heat()
	}
	return n, n == len(doorbells), err
}

// A doorbell is heard even while input is paused: it may mean room for replies.
func (*ringPort) listens() bool { return true }

func (p *ringPort) resume()     { p.heat() }
func (p *ringPort) drain()      { p.serve() }
func (p *ringPort) unsent() int { return len(p.backlog) }

func (p *ringPort) heat() {
	if p.end != nil {
		p.end.SetAsleep(false)
		p.conn.server.store.Loop.Heat(&p.source)
	}
}

func (p *ringPort) canRead() bool  { return !p.conn.paused && !p.conn.broken && p.end.Readable() }
func (p *ringPort) canWrite() bool { return len(p.backlog) > 0 && p.end.Writable() }

func (p *ringPort) serve() (worked bool) {
	if p.end == nil {
		return false
	}
	if worked = p.canWrite(); worked {
		p.keep(p.write(p.backlog))
		p.conn.peer.Resume()
	}
	if !p.canRead() {
		return worked
	}
	if input, err := p.end.Read(p.conn.server.readBuffer[:0]); err != nil {
		p.conn.breakOff(err)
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

func (p *ringPort) send(b []byte) {
	if len(p.backlog) == 0 {
		b = p.write(b)
	}
	if len(b) > 0 && p.end != nil {
		p.keep(append(p.backlog, b...))
		p.heat()
	}
}

// write returns what did not fit.
func (p *ringPort) write(b []byte) []byte {
	if p.end == nil {
		return nil
	}
	count := p.end.Write(b)
	if count > 0 && p.end.ClaimDoorbell() {
		_ = unix.Sendto(p.conn.fd, doorbell, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, nil) // A full socket has rung already.
	}
	return b[count:]
}

func (p *ringPort) keep(backlog []byte) {
	if p.backlog = backlog; len(backlog) == 0 {
		p.backlog = nil
	}
	p.end.SetBlocked(p.backlog != nil)
	p.conn.update()
}

func (p *ringPort) close() {
	p.end.Close()
	p.end, p.backlog = nil, nil
}
