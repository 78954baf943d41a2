package server

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// congestionLimit is how many unsent bytes make a client wait for its next replies.
const congestionLimit = 1 << 20

// A conn is one client's socket. It never blocks, and an idle one has no buffers.
type conn struct {
	server   *Server
	fd       int
	pid      int32
	protocol protocol // Nil until the opening bytes have come.

	partial []byte // The start of a message.
	unsent  []byte

	events uint32
	paused bool
	// A client that broke the protocol may still see memory, so it keeps its holds until it hangs up.
	ignored bool
}

func (c *conn) ready(events uint32) {
	if events&unix.EPOLLOUT != 0 {
		c.flush()
	}
	if events&unix.EPOLLIN != 0 {
		c.readQueued()
	}
	if events&(unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		c.close()
	}
}

// readQueued handles all that the client has sent so far, and no more than that:
// releases must be seen within one round, and a flood must not starve the other clients.
func (c *conn) readQueued() {
	if c.read() < len(c.server.readBuffer) {
		return
	}
	queued, _ := unix.IoctlGetInt(c.fd, unix.SIOCINQ)
	for n := 1; queued > 0 && n > 0; queued -= n {
		n = c.read()
	}
}

func (c *conn) read() int {
	if c.paused || c.ignored {
		return 0
	}
	n, err := unix.Read(c.fd, c.server.readBuffer) // The kernel closes any stray descriptors.
	switch {
	case n > 0:
		c.receive(c.server.readBuffer[:n])
	case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
		c.ignore()
	}
	return n
}

func (c *conn) receive(input []byte) {
	continued := len(c.partial) > 0
	if continued {
		input = append(c.partial, input...)
	}
	if c.protocol == nil && len(input) >= openingSize {
		if c.protocol = c.server.protocolFor(input[:openingSize], c); c.protocol == nil {
			c.server.log.Warn("a client speaks an unknown protocol", "pid", c.pid)
			_ = unix.Shutdown(c.fd, unix.SHUT_RDWR) // The next round reports a hang-up.
			c.ignore()
			return
		}
	}
	var consumed int
	if c.protocol != nil {
		var err error
		if consumed, err = c.protocol.Receive(input); err != nil {
			c.server.log.Warn("a client broke the protocol and is no longer served", "pid", c.pid, "error", err)
			c.ignore()
			return
		}
	}
	switch {
	case consumed == len(input):
		c.partial = nil
	case continued && consumed == 0:
		c.partial = input
	default:
		c.partial = slices.Clone(input[consumed:])
	}
}

func (c *conn) ignore() {
	c.ignored, c.partial = true, nil
	c.updateEvents()
}

func (c *conn) Send(b []byte) {
	if len(c.unsent) == 0 {
		b = b[c.write(b):]
	}
	c.unsent = append(c.unsent, b...)
	c.updateEvents()
}

func (c *conn) SendWithFD(b []byte, fd int) {
	// The socket's buffer is empty, so this sends all or nothing.
	if err := unix.Sendmsg(c.fd, b, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL); err != nil {
		_ = unix.Shutdown(c.fd, unix.SHUT_RDWR)
	}
}

func (c *conn) Congested() bool { return len(c.unsent) > congestionLimit }

func (c *conn) PauseInput(paused bool) {
	c.paused = paused
	c.updateEvents()
}

// write returns how much of b is done with. What a departed client cannot take is dropped.
func (c *conn) write(b []byte) int {
	n, err := unix.SendmsgN(c.fd, b, nil, nil, unix.MSG_NOSIGNAL)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return len(b)
	}
	return max(n, 0)
}

func (c *conn) flush() {
	if len(c.unsent) == 0 {
		return
	}
	if c.unsent = c.unsent[c.write(c.unsent):]; len(c.unsent) == 0 {
		c.unsent = nil
	}
	c.updateEvents()
	c.protocol.Resume()
}

func (c *conn) updateEvents() {
	var events uint32
	if !c.paused && !c.ignored {
		events |= unix.EPOLLIN
	}
	if len(c.unsent) > 0 {
		events |= unix.EPOLLOUT
	}
	if events != c.events {
		c.events = events
		c.server.store.Loop.SetEvents(c.fd, events)
	}
}

func (c *conn) close() {
	if c.protocol != nil {
		c.protocol.Close()
	}
	c.server.store.Loop.Unwatch(c.fd)
	_ = unix.Close(c.fd)
	delete(c.server.conns, c)
}
