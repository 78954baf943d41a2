package server

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/memlimit"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
)

// congestionLimit is how many unsent bytes make a client wait for its next replies.
const congestionLimit = 1 << 20

// A port carries a conn's messages: its socket, or a ring.
type port interface {
	// readSocket reads once, and acts on what came. With more set, that may not have been all.
	readSocket() (n int, more bool, err error)
	// listens reports whether the socket is worth reading.
	listens() bool
	// resume follows the end of a pause.
	resume()
	// drain handles what the client sent before it hung up.
	drain()
	send(b []byte)
	unsent() int
	close()
}

// A conn is one client's connection. It never blocks, and an idle one has no buffers.
type conn struct {
	server *Server
	fd     int
	pid    int32
	peer   protocol.Peer // Nil until the opening bytes have come.

	partial  []byte // The start of a message.
	received int    // The last descriptor that the client sent, or -1.
	outbox   outbox
	port     port

	events uint32
	paused bool
	ended  bool // Nothing more is read.
	// A client that broke the protocol may still see memory, so it keeps its holds until it hangs up.
	broken bool
}

func (c *conn) ready(events uint32) {
	if events&unix.EPOLLOUT != 0 && c.outbox.unsent > 0 {
		c.outbox.flush()
		c.update()
		c.peer.Resume()
	}
	if events&unix.EPOLLIN != 0 {
		c.readQueued()
	}
	if events&(unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		c.port.drain()
		c.close()
	}
}

// readQueued handles all that the client has sent so far, and no more than that:
// releases must be seen within one round, and a flood must not starve the other clients.
func (c *conn) readQueued() {
	if _, more := c.read(); !more {
		return
	}
	queued, _ := unix.IoctlGetInt(c.fd, unix.SIOCINQ)
	for n := 1; queued > 0 && n > 0; queued -= n {
		n, _ = c.read()
	}
}

func (c *conn) read() (n int, more bool) {
	if !c.readsSocket() {
		return 0, false
	}
	n, more, err := c.port.readSocket()
	if n <= 0 && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
		c.ended = true
		c.update()
	}
	return n, more
}

func (c *conn) readsSocket() bool { return !c.ended && c.port.listens() }

func (c *conn) dropDescriptor() {
	if c.received >= 0 {
		_ = unix.Close(c.received)
		c.received = -1
	}
}

func (c *conn) receive(input []byte) {
	c.tap()
	var consumed int
	var err error
	continued := len(c.partial) > 0
	if continued {
		err = c.extendPartial(input)
		input = c.partial
	}
	if err == nil {
		consumed, err = c.deliver(input)
	}
	switch {
	case err != nil:
		c.breakOff(err)
	case consumed == len(input):
		c.partial = nil
		c.dropDescriptor() // It was a stray.
	case !continued || consumed > 0:
		c.partial = slices.Clone(input[consumed:])
	}
}

func (c *conn) breakOff(cause error) {
	c.server.log.Warn("a client broke the protocol and is no longer served", "pid", c.pid, "error", cause)
	c.partial, c.broken = nil, true
	c.update()
}

func (c *conn) extendPartial(input []byte) error {
	const large = 8 << 20
	if size := len(c.partial) + len(input); size > cap(c.partial) && size > large {
		if err := memlimit.Check(2 * int64(size)); err != nil {
			return err
		}
		c.partial = slices.Grow(c.partial, size) // Doubling leaves less garbage than append does.
	}
	c.partial = append(c.partial, input...)
	return nil
}

func (c *conn) tap() {
	if c.server.tap != nil {
		c.server.tap(c.pid)
	}
}

func (c *conn) deliver(input []byte) (consumed int, err error) {
	if c.peer == nil {
		if len(input) < openingSize {
			return 0, nil
		}
		if c.peer = c.server.peerFor(input[:openingSize], c); c.peer == nil {
			return 0, errors.New("it opened with neither tfplasma's nor Plasma's greeting")
		}
	}
	return c.peer.Receive(input)
}

func (c *conn) Send(b []byte) {
	c.tap()
	defer c.tap()
	c.port.send(b)
}

func (c *conn) SendWithFD(b []byte, fd int) {
	c.outbox.send(piece{b, unix.UnixRights(fd)})
	c.update()
}

func (c *conn) Congested() bool { return c.port.unsent() > congestionLimit }

func (c *conn) PauseInput(paused bool) {
	if c.paused && !paused {
		c.port.resume()
	}
	c.paused = paused
	c.update()
}

func (c *conn) Hangup() { _ = unix.Shutdown(c.fd, unix.SHUT_RDWR) }

func (c *conn) TakeOutlet() (protocol.Outlet, error) {
	fd := c.received
	c.received = -1
	return c.server.newOutlet(fd)
}

func (c *conn) update() {
	var events uint32
	if c.readsSocket() {
		events |= unix.EPOLLIN
	}
	if c.outbox.unsent > 0 {
		events |= unix.EPOLLOUT
	} else if c.broken && c.port.unsent() == 0 {
		_ = unix.Shutdown(c.fd, unix.SHUT_WR) // Its next read fails, where it would have hung.
	}
	if events != c.events {
		c.events = events
		c.server.store.Loop.SetEvents(c.fd, events)
	}
}

func (c *conn) close() {
	if c.peer != nil {
		c.peer.Close()
	}
	c.server.store.Loop.Unwatch(c.fd)
	c.closeDescriptors()
	delete(c.server.conns, c)
	c.server.log.Debug("a client left", "pid", c.pid)
}

func (c *conn) closeDescriptors() {
	c.port.close()
	c.dropDescriptor()
	_ = unix.Close(c.fd)
}
