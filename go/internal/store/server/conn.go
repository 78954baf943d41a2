package server

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
)

// congestionLimit is how many bytes of replies may be unsent before a client's further requests must wait.
const congestionLimit = 1 << 20

// A port carries a connection's messages. It is a ring for a native client, and the socket for Plasma's.
type port interface {
	// readSocket reads from the socket once, and handles what came. more says that there may be more to read.
	readSocket() (n int, more bool, err error)
	// listens reports whether the socket should be read now.
	listens() bool
	// resume is called when the connection's input is no longer paused.
	resume()
	// drain handles what the client sent before it hung up.
	drain()
	// send may keep b if it is owned, and otherwise copies what it keeps.
	send(b []byte, owned bool)
	unsent() int
	close()
}

// A conn is one client's connection. It never blocks, and an idle one has no buffers.
type conn struct {
	server *Server
	fd     int
	pid    int32
	peer   protocol.Peer // Nil until the opening bytes have come.

	partial    []byte        // The start of a message whose end has not arrived.
	large      *largeMessage // It takes the place of partial, once that is long.
	receivedFD int           // The last descriptor that the client sent, or -1.
	outbox     outbox
	port       port

	events uint32 // The epoll events that the loop watches for.
	paused bool
	ended  bool // The socket has reached its end or failed, so it is not read again.
	// broken means that the client broke the protocol. It may still be using the store's memory, so it keeps
	// its holds until it hangs up.
	broken bool
	closed bool
}

func (c *conn) ready(events uint32) {
	if events&unix.EPOLLOUT != 0 && c.outbox.unsent > 0 {
		c.outbox.flush()
		c.updateEvents()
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

// readQueued handles all that the client has sent so far, so that its releases are seen within one round of
// the loop. It reads no more than that, so that one client cannot starve the others.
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
		c.updateEvents()
	}
	return n, more
}

func (c *conn) readsSocket() bool { return !c.ended && c.port.listens() }

func (c *conn) dropDescriptor() {
	if c.receivedFD >= 0 {
		_ = unix.Close(c.receivedFD)
		c.receivedFD = -1
	}
}

func (c *conn) receive(input []byte) {
	c.tap()
	switch {
	case c.large != nil:
		c.collect(input)
	case len(c.partial) > 0:
		c.deliverWhole(append(c.partial, input...), true)
	default:
		c.deliverWhole(input, false)
	}
}

// deliverWhole gives the peer the whole messages in input, and keeps the rest. Owned input may be kept without a copy.
func (c *conn) deliverWhole(input []byte, owned bool) {
	consumed, err := c.deliver(input)
	switch rest := input[consumed:]; {
	case err != nil:
		c.StopServing(err)
	case len(rest) == 0:
		c.partial = nil
		c.dropDescriptor() // No message has claimed it, so none will.
	case len(rest) > protocol.LargeMessage:
		c.partial, c.large = nil, &largeMessage{size: c.peer.SizeOf(rest)}
		c.collect(rest)
	case owned && consumed == 0:
		c.partial = rest
	default:
		c.partial = slices.Clone(rest)
	}
}

func (c *conn) StopServing(cause error) {
	c.server.log.Warn("a client is no longer served", "pid", c.pid, "error", cause)
	c.partial, c.large, c.broken = nil, nil, true
	c.updateEvents()
}

// takesInput reports whether the client's messages should be read now.
func (c *conn) takesInput() bool {
	return !c.paused && !c.broken && (c.large == nil || !c.large.isWhole())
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

func (c *conn) Send(b []byte)      { c.send(b, false) }
func (c *conn) SendOwned(b []byte) { c.send(b, true) }

func (c *conn) send(b []byte, owned bool) {
	c.tap()
	defer c.tap()
	c.port.send(b, owned)
}

func (c *conn) SendWithFD(b []byte, fd int) {
	c.outbox.send(packet{bytes: b, rights: unix.UnixRights(fd)})
	c.updateEvents()
}

func (c *conn) Congested() bool { return c.port.unsent() > congestionLimit }

func (c *conn) PauseInput(paused bool) {
	if c.paused && !paused {
		c.port.resume()
	}
	c.paused = paused
	c.updateEvents()
}

func (c *conn) Hangup() { _ = unix.Shutdown(c.fd, unix.SHUT_RDWR) }

func (c *conn) TakeOutlet() (protocol.Outlet, error) {
	fd := c.receivedFD
	c.receivedFD = -1
	return c.server.newOutlet(fd)
}

func (c *conn) updateEvents() {
	var events uint32
	if c.readsSocket() {
		events |= unix.EPOLLIN
	}
	if c.outbox.unsent > 0 {
		events |= unix.EPOLLOUT
	} else if c.broken && c.port.unsent() == 0 {
		_ = unix.Shutdown(c.fd, unix.SHUT_WR) // This makes the client's next read fail instead of hanging.
	}
	if events != c.events {
		c.events = events
		c.server.store.Loop.SetEvents(c.fd, events)
	}
}

func (c *conn) close() {
	c.closed = true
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
