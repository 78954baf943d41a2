// Package ring carries a connection's two byte streams through shared memory, as docs/protocol.md
// specifies. cc/client/ring.h is its counterpart in C++.
//
// Each end keeps its own positions in private memory, and only publishes copies of them. It also copies
// bytes out before anyone parses them. So whatever the other end writes, the worst outcome is ErrDamaged.
//
// An end that stops polling marks itself as asleep. The other end must then wake it by sending a byte on
// the connection's socket, which is called ringing the doorbell.
package ring

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Size is the capacity of each stream.
const Size = wire.RingCapacity

// ErrDamaged says that the other end published an impossible position.
var ErrDamaged = errors.New("the message ring is damaged")

// An End is the store's or the client's side of a ring. One goroutine at a time may read, and one may write.
type End struct {
	mapping       []byte
	own, other    *RingEnd
	out, in       []byte
	written, read uint64
	writeLimit    uint64 // How far written may go, given the reader's position when it was last loaded.
}

// Create makes a ring's file, and returns the store's end, which starts asleep, and the descriptor to send
// to the client. The caller closes fd. It fails if the file cannot be made or mapped.
func Create() (end *End, fd int, err error) {
	if fd, err = shm.NewMemfd("tfplasma-ring", 0); err != nil {
		return nil, -1, err
	}
	if err = unix.Ftruncate(fd, wire.RingSize); err == nil {
		err = shm.FreezeSize(fd)
	}
	if err == nil {
		end, err = Open(fd)
	}
	if err != nil {
		return nil, -1, errors.Join(err, unix.Close(fd))
	}
	end.own, end.other, end.out, end.in = end.other, end.own, end.in, end.out // The store's end mirrors the client's.
	end.own.asleep.Store(1)
	return end, fd, nil
}

// Open maps the file fd that Create made, and returns the client's end. It fails with mmap's error.
func Open(fd int) (*End, error) {
	mapping, err := unix.Mmap(fd, 0, wire.RingSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	file := (*Ring)(unsafe.Pointer(&mapping[0]))
	return &End{
		mapping: mapping, own: &file.client, other: &file.store, out: file.requests[:], in: file.replies[:],
		writeLimit: Size,
	}, nil
}

// Close unmaps the file.
func (e *End) Close() { _ = unix.Munmap(e.mapping) }

// Write sends as much of b as fits, and returns how much that was.
func (e *End) Write(b []byte) int {
	if uint64(len(b)) > e.writeLimit-e.written {
		e.writeLimit = e.written + e.room()
		b = b[:min(uint64(len(b)), e.writeLimit-e.written)]
	}
	if len(b) > 0 {
		copy(e.out, b[copy(e.out[e.written%Size:], b):])
		e.written += uint64(len(b))
		e.own.written.Store(e.written)
	}
	return len(b)
}

// room returns how many bytes can be written. That is 0 if the reader's position is impossible.
func (e *End) room() uint64 { return Size - min(e.written-e.other.read.Load(), Size) }

// Writable reports whether Write would send anything.
func (e *End) Writable() bool { return e.room() > 0 }

// Readable reports whether Read would return new bytes or an error.
func (e *End) Readable() bool { return e.other.written.Load() != e.read }

// Pending is like Readable, but may be called by a goroutine that is not the reader.
func (e *End) Pending() bool { return e.other.written.Load() != e.own.read.Load() }

// Read appends all that has arrived to buffer, and returns the result. It fails with ErrDamaged.
func (e *End) Read(buffer []byte) ([]byte, error) {
	count := e.other.written.Load() - e.read
	if count > Size {
		return buffer, ErrDamaged
	}
	if count > 0 {
		first := e.in[e.read%Size:]
		first = first[:min(count, uint64(len(first)))]
		buffer = append(append(buffer, first...), e.in[:int(count)-len(first)]...)
		e.read += count
		e.own.read.Store(e.read)
	}
	return buffer, nil
}

// SetAsleep asks the other end to ring the doorbell, or stops asking. After asking, check for work once
// more before sleeping. Then either this end sees the other's work, or the other sees the request.
func (e *End) SetAsleep(asleep bool) { set(&e.own.asleep, asleep) }

// SetBlocked says whether this end waits for room.
func (e *End) SetBlocked(blocked bool) { set(&e.own.blocked, blocked) }

func set(w *atomic.Uint64, value bool) {
	var number uint64
	if value {
		number = 1
	}
	if w.Load() != number {
		w.Store(number)
	}
}

// OtherIsBlocked reports whether the other end waits for room.
func (e *End) OtherIsBlocked() bool { return e.other.blocked.Load() != 0 }

// ClaimDoorbell reports whether the caller must now wake the other end. It returns true only once for
// each time that the other end falls asleep.
func (e *End) ClaimDoorbell() bool { return e.other.asleep.Load() != 0 && e.other.asleep.Swap(0) != 0 }
