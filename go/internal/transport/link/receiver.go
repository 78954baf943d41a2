package link

import (
	"bytes"
	"log/slog"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A receiver turns the store's bytes into replies.
//
// Callers read the ring themselves while they spin. Once a caller sleeps, the store writes a byte (the "doorbell")
// to the socket. One goroutine reads the socket, and then reads the ring for that caller.
type receiver struct {
	readMu   sync.Mutex // Lock order: readMu, then Link.mu or sender.mu.
	received []byte     // The start of a reply whose end has not arrived.
	sleepers int
	unmapped bool
	spinning spin.Policy
}

func (l *Link) readSocket() {
	for doorbells := make([]byte, 64); ; {
		_, err := l.conn.Read(doorbells)
		l.readMu.Lock()
		l.readRing()
		l.readMu.Unlock()
		if err != nil {
			l.markLost(err)
			return
		}
	}
}

// readRing delivers the replies that are in the ring. The caller holds readMu.
func (l *Link) readRing() {
	if l.unmapped {
		return
	}
	l.ring.SetAsleep(l.sleepers > 0)
	received, err := l.ring.Read(l.received)
	if err != nil {
		l.markLost(err)
		return
	}
	if l.ring.OtherIsBlocked() {
		// With the sender's mutex held, a release cannot return between our claiming the doorbell and ringing
		// it.
		l.sender.mu.Lock()
		l.ringDoorbell()
		l.sender.mu.Unlock()
	}
	l.deliverAll(received)
}

func (l *Link) ringDoorbell() {
	if l.ring.ClaimDoorbell() {
		_ = l.raw.Write(func(fd uintptr) bool {
			_ = unix.Sendmsg(int(fd), []byte{0}, nil, nil, unix.MSG_NOSIGNAL)
			return true
		})
	}
}

func (l *Link) writeRing(b []byte) int {
	count := l.ring.Write(b)
	l.ringDoorbell()
	return count
}

// spinFor polls the ring until there is a reply, or it is time to sleep.
func (l *Link) spinFor(replies chan Reply, spell *spin.Spell) {
	for len(replies) == 0 {
		if l.ring.Pending() && l.readMu.TryLock() {
			l.readRing()
			l.readMu.Unlock()
			if len(replies) > 0 {
				return
			}
		}
		if !spell.Again(spin.Now()) {
			return
		}
	}
}

// addSleepers changes the count of sleeping callers. The store rings the doorbell only while there are some.
func (l *Link) addSleepers(change int) {
	l.readMu.Lock()
	defer l.readMu.Unlock()
	l.sleepers += change
	l.readRing()
}

func (l *Link) deliverAll(received []byte) {
	rest := received
	for len(rest) >= wire.HeaderSize {
		header := wire.ParseHeader(rest)
		if header.Size > uint64(len(rest)-wire.HeaderSize) {
			break
		}
		if body := rest[wire.HeaderSize:][:header.Size]; header.Kind == wire.Notice {
			slog.Warn("tfplasma: " + string(body))
		} else {
			l.deliver(header.Request, newReply(header, bytes.Clone(body)))
		}
		rest = rest[wire.HeaderSize+header.Size:]
	}
	const kept = 64 << 10
	switch {
	case len(rest) == len(received):
		l.received = received
	case cap(received) > kept:
		l.received = bytes.Clone(rest)
	default:
		l.received = received[:copy(received, rest)]
	}
}

func (l *Link) deliver(number uint32, reply Reply) {
	if l.stalled.Load() {
		l.stalled.Store(false)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if replies := l.pending[number]; replies != nil {
		delete(l.pending, number)
		replies <- reply
	}
}

func (l *Link) markLost(cause error) {
	l.sender.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.lost.Swap(true) {
		l.err = wire.Errorf(wire.Unavailable, "lost the connection to the store at %s: %w", l.socket, cause)
	}
	for _, replies := range l.pending {
		replies <- Reply{Err: l.err}
	}
	l.pending = nil
}
