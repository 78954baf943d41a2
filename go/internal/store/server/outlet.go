package server

import (
	"errors"

	"golang.org/x/sys/unix"
)

// outletBuffer is the size that is asked for an outlet's socket buffer, though Linux may grant less. It is
// large so that a subscriber that reads without blocking finds all of a burst of notifications.
const outletBuffer = 8 << 20

// An outlet is a socket that a client has handed over for notifications.
type outlet struct {
	server *Server
	outbox outbox
	closed bool
}

// newOutlet takes ownership of fd, and closes it on failure.
func (s *Server) newOutlet(fd int) (*outlet, error) {
	o := &outlet{server: s, outbox: outbox{fd: fd}}
	if domain, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN); domain != unix.AF_UNIX {
		_ = unix.Close(fd)
		return nil, errors.New("a subscription must come with a Unix socket")
	}
	if err := s.store.Loop.Watch(fd, o.ready); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, outletBuffer)
	s.outlets[o] = struct{}{}
	o.updateEvents()
	return o, nil
}

func (o *outlet) ready(events uint32) {
	if events&(unix.EPOLLHUP|unix.EPOLLERR) != 0 {
		o.Close()
		return
	}
	o.outbox.flush()
	o.updateEvents()
}

func (o *outlet) updateEvents() {
	var events uint32
	if o.outbox.unsent > 0 {
		events = unix.EPOLLOUT
	}
	o.server.store.Loop.SetEvents(o.outbox.fd, events)
}

func (o *outlet) Send(b []byte) {
	if o.closed {
		return
	}
	wasEmpty := o.outbox.unsent == 0
	if o.outbox.send(packet{bytes: b}); wasEmpty && o.outbox.unsent > 0 {
		o.updateEvents()
	}
}

func (o *outlet) Unsent() int { return o.outbox.unsent }

func (o *outlet) Close() {
	if !o.closed {
		o.server.store.Loop.Unwatch(o.outbox.fd)
		_ = unix.Shutdown(o.outbox.fd, unix.SHUT_WR) // The client may have kept a copy of this end.
		_ = unix.Close(o.outbox.fd)
		delete(o.server.outlets, o)
		o.outbox, o.closed = outbox{}, true
	}
}
