package server

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

// An outbox writes to a socket without blocking, and keeps what the socket does not take yet.
type outbox struct {
	fd     int
	queue  []piece
	unsent int
}

type piece struct {
	bytes  []byte
	rights []byte // A descriptor to send with the first byte, or nil.
}

func (o *outbox) send(p piece) {
	if len(o.queue) == 0 && o.write(&p) {
		return
	}
	o.unsent += len(p.bytes)
	if last := len(o.queue) - 1; last >= 0 && p.rights == nil && o.queue[last].rights == nil {
		o.queue[last].bytes = append(o.queue[last].bytes, p.bytes...)
	} else {
		o.queue = append(o.queue, piece{slices.Clone(p.bytes), p.rights})
	}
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

// write shortens p by what it sends, and reports whether that was all.
func (o *outbox) write(p *piece) bool {
	n, err := unix.SendmsgN(o.fd, p.bytes, p.rights, nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
	switch {
	case err == nil:
		*p = piece{bytes: p.bytes[n:]}
	case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR):
		_ = unix.Shutdown(o.fd, unix.SHUT_WR) // Nothing may follow a gap.
		*p = piece{}
	}
	return len(p.bytes) == 0
}
