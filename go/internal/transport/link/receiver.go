package link

import (
	"bytes"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A receiver turns the store's bytes into replies. A goroutine reads the socket. A ring is read by
// callers while they spin, and by that goroutine when the doorbell rings for one that sleeps.
type receiver struct {
	readMu   sync.Mutex // Taken before Link.mu and the sender's.
	received []byte     // The start of a reply.
	sleepers int
	unmapped bool
	spinning spin.Policy
}

func (l *Link) readSocket() {
	buffer := make([]byte, 64)
	if l.ring == nil {
		buffer = make([]byte, 16<<10)
	}
	for {
		count, err := l.conn.Read(buffer)
		l.readMu.Lock()
		if l.ring == nil {
			l.dispatch(append(l.received, buffer[:count]...))
		} else {
			l.readRing()
		}
		l.readMu.Unlock()
		if err != nil {
			l.lose(err)
			return
		}
	}
}

// readRing needs readMu.
func (l *Link) readRing() {
	if l.unmapped {
		return
	}
	l.ring.SetAsleep(l.sleepers > 0)
	received, err := l.ring.Read(l.received)
	if err != nil {
		l.lose(err)
		return
	}
	if l.ring.OtherIsBlocked() {
		l.sender.mu.Lock() // So that a release which finds the doorbell claimed knows that it has rung.
		l.ringDoorbell()
		l.sender.mu.Unlock()
	}
	l.dispatch(received)
}

func (l *Link) ringDoorbell() {
	if l.ring.ClaimDoorbell() {
		l.writeSocket([]byte{0})
	}
}

func (l *Link) writeRing(b []byte) int {
	count := l.ring.Write(b)
	l.ringDoorbell()
	return count
}

func (l *Link) writeSocket(b []byte) (count int) {
	_ = l.raw.Write(func(fd uintptr) bool {
		count, _ = unix.SendmsgN(int(fd), b, nil, nil, unix.MSG_NOSIGNAL)
		return true
	})
	return max(count, 0)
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

// addSleepers counts the callers that need a doorbell.
func (l *Link) addSleepers(change int) {
	if l.ring != nil {
		l.readMu.Lock()
		defer l.readMu.Unlock()
		l.sleepers += change
		l.readRing()
	}
}

func (l *Link) dispatch(received []byte) {
	rest := received
	for len(rest) >= wire.HeaderSize {
		header := wire.ParseHeader(rest)
		if header.Size > uint64(len(rest)-wire.HeaderSize) {
			break
		}
		l.deliver(header.Request, newReply(header, bytes.Clone(rest[wire.HeaderSize:][:header.Size])))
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

func (l *Link) lose(cause error) {
	l.sender.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.lost.Swap(true) {
		l.err = status.Errorf(status.Unavailable, "lost the connection to the store at %s: %w", l.socket, cause)
	}
	for _, replies := range l.pending {
		replies <- Reply{Err: l.err}
	}
	l.pending = nil
}
