// Package ring carries a connection's two byte streams through shared memory, as docs/protocol.md
// specifies. cc/client/ring.h is its counterpart in C++.
//
// Each end keeps its own positions in private memory and only publishes them, and copies bytes out
// before anyone looks at them. So whatever the other end writes, the worst outcome is ErrDamaged.
package ring

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/transport/shm"
)

const (
	// Size is the capacity of each stream.
	Size       = 64 << 10
	headerSize = 4 << 10
	// FileSize is that of the shared file.
	FileSize = headerSize + 2*Size
)

// ErrDamaged says that the other end published an impossible position.
var ErrDamaged = errors.New("the message ring is damaged")

// A word has two cache lines to itself, because processors fetch them in pairs.
type word struct {
	atomic.Uint64
	_ [120]byte
}

// What one end publishes.
type published struct {
	// written follows the bytes that it covers, so an end that dies in mid-write has sent nothing.
	written, read word
	// asleep asks for a doorbell. Whoever rings it clears it.
	asleep word
	// blocked says that the end has more to write than fits.
	blocked word
}

// An End is the store's or the client's. One goroutine at a time may read, and one may write.
type End struct {
	mapping       []byte
	own, other    *published
	out, in       []byte
	written, read uint64
	writeLimit    uint64 // What written may reach, as last seen.
}

// Create makes the file and the store's end, which starts asleep. The caller closes fd.
func Create() (end *End, fd int, err error) {
	if fd, err = shm.NewMemfd("tfplasma-ring", 0); err != nil {
		return nil, -1, err
	}
	if err = unix.Ftruncate(fd, FileSize); err == nil {
		err = shm.FreezeSize(fd)
	}
	if err == nil {
		end, err = open(fd, 1)
	}
	if err != nil {
		return nil, -1, errors.Join(err, unix.Close(fd))
	}
	end.own.asleep.Store(1)
	return end, fd, nil
}

// Open maps the client's end.
func Open(fd int) (*End, error) { return open(fd, 0) }

func open(fd, side int) (*End, error) {
	mapping, err := unix.Mmap(fd, 0, FileSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	ends := (*[2]published)(unsafe.Pointer(&mapping[0]))
	stream := func(side int) []byte { return mapping[headerSize+side*Size:][:Size] }
	return &End{mapping: mapping, own: &ends[side], other: &ends[1-side], out: stream(side), in: stream(1 - side), writeLimit: Size}, nil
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

// room is none if the reader's position is impossible.
func (e *End) room() uint64 { return Size - min(e.written-e.other.read.Load(), Size) }

// Writable reports whether Write would send anything.
func (e *End) Writable() bool { return e.room() > 0 }

// Readable reports whether Read has anything to say.
func (e *End) Readable() bool { return e.other.written.Load() != e.read }

// Pending is Readable for a goroutine that is not the reader.
func (e *End) Pending() bool { return e.other.written.Load() != e.own.read.Load() }

// Read appends all that has arrived to buffer.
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

// SetAsleep asks for a doorbell, or stops asking. After asking, look once more before sleeping: then
// either this end sees what the other did, or the other sees the request.
func (e *End) SetAsleep(asleep bool) { set(&e.own.asleep, asleep) }

// SetBlocked says whether this end waits for room.
func (e *End) SetBlocked(blocked bool) { set(&e.own.blocked, blocked) }

func set(w *word, value bool) {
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

// ClaimDoorbell reports whether the caller must now wake the other end.
func (e *End) ClaimDoorbell() bool { return e.other.asleep.Load() != 0 && e.other.asleep.Swap(0) != 0 }
