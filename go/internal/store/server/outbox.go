package server

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
)

// An outbox writes to a socket without blocking, and keeps what the socket does not take yet.
type outbox struct {
	fd     int
	queue  []packet
	unsent int
}

// A packet is some bytes that wait in an outbox.
type packet struct {
	bytes  []byte
	rights []byte // A descriptor to send with the first byte, or nil.
	owned  bool   // The outbox may keep the bytes without a copy.
}

func (o *outbox) send(p packet) {
	if len(o.queue) == 0 && o.write(&p) {
		return
	}
	o.unsent += len(p.bytes)
	if last := len(o.queue) - 1; last >= 0 && o.queue[last].mayJoin(p) {
		o.queue[last].bytes = append(o.queue[last].bytes, p.bytes...)
	} else {
		if !p.owned {
			p.bytes = slices.Clone(p.bytes)
		}
		o.queue = append(o.queue, p)
	}
}

// mayJoin reports whether next may be appended to p. A packet stays small, because to grow it copies all of it.
func (p packet) mayJoin(next packet) bool {
	return p.rights == nil && next.rights == nil && len(p.bytes)+len(next.bytes) <= protocol.LargeMessage
}

func (o *outbox) flush() {
	for len(o.queue) > 0 {
		before := len(o.queue[0].bytes)
		finished := o.write(&o.queue[0])
		o.unsent -= before - len(o.queue[0].bytes)
		if !finished {
			return
		}
		o.queue = o.queue[1:]
	}
	o.queue = nil
}

// write sends what the socket takes of p, removes that from p, and reports whether nothing is left.
func (o *outbox) write(p *packet) bool {
	n, err := unix.SendmsgN(o.fd, p.bytes, p.rights, nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
	switch {
	case err == nil:
		p.bytes, p.rights = p.bytes[n:], nil
	case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
		_ = unix.Shutdown(o.fd, unix.SHUT_WR) // Bytes were lost, so any later ones would make no sense.
		*p = packet{}
	}
	return len(p.bytes) == 0
}
