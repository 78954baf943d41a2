// Package lanes is the shared memory through which writers hand elements straight to a reader. It has the steps
// that the clients and the store make there, which docs/protocol.md specifies. cc/client/lane.h is its counterpart
// in C++.
//
// No step takes a lock, and each one that matters is a single atomic operation. So a process may stop or die at
// any instruction, and the store can still close the lane and tell who has what. Any process may have scribbled on
// the memory, so every number that is read from it is checked before it is used as an index or an offset.
package lanes

import (
	"sync/atomic"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// ReaderSeat is the reader's index in Lane.Seats.
const ReaderSeat = 0

// A Lane lies in the store's file. Words that different processes write have a cache line each.
type Lane struct {
	// state has the closed bit, the head, which is the position that the reader takes next, and the number of
	// places that drafts and ready elements use.
	state atomic.Uint64
	_     [56]byte
	// tail is at most the position of an area's next element. It only shortens the search for that.
	tail atomic.Int64
	// LastWriter is the seat that last claimed a place.
	LastWriter atomic.Uint64
	_          [48]byte
	// nudgeAt is the head at which the store wants a Nudge request, or 0.
	nudgeAt   atomic.Int64
	slotCount atomic.Uint64
	_         [48]byte

	ReaderBell, WriterBell Bell
	_                      [192]byte

	// The element at position p is ready once cell p modulo their number has p+1 and the index of its slot.
	cells [wire.LaneCells]atomic.Uint64
	Seats [wire.LaneSeats]Seat
	slots [wire.LaneSlots]slot
}

var _ = [1]struct{}{}[unsafe.Sizeof(Lane{})-wire.LaneSize] // This compiles only if the sizes agree.

// The state and the cells have a bit that closes them, a position, and 16 bits for a count or an index.
const (
	closedBit     = 1 << 63
	positionShift = 16
	lowBits       = 1<<positionShift - 1

	// MaxPosition is beyond every position that a lane carries.
	MaxPosition = 1 << 46
)

func positionIn(word uint64) int64 { return int64((word &^ closedBit) >> positionShift) }

// A Seat is where one client counts its work, for reports. Times are nanoseconds of the clock that Now reads.
type Seat struct {
	Elements, Bytes atomic.Int64
	// Waited sums up the waits that have ended. WaitingSince is 0 unless one is going on.
	Waited, WaitingSince atomic.Int64
	LastUse              atomic.Int64
	_                    [24]byte
}

// A slot lists one object of the store, which holds one element after another.
type slot struct {
	// word has the object's handle, three flags, and the seat of the writer that can see the object, or 0. The slot
	// is free if it has only the handle. The store sets the word to 0 when it takes the object back.
	word                   atomic.Uint64
	offset, size           atomic.Int64
	dataSize, metadataSize atomic.Int64
	checksum               atomic.Uint64
	_                      [16]byte
}

func checksumOf(handle wire.Handle, offset, size int64) uint64 {
	const multiplier = 0x9E3779B97F4A7C15
	return ((uint64(handle)*multiplier+uint64(offset))*multiplier + uint64(size)) * multiplier
}

// object returns where the slot's object lies. It returns false if the store did not write those numbers, so that a
// stray write cannot send a client into another object.
func (s *slot) object(word uint64, fileSize int64) (offset, size int64, sound bool) {
	offset, size = s.offset.Load(), s.size.Load()
	return offset, size, s.checksum.Load() == checksumOf(handleIn(word), offset, size) &&
		offset >= 0 && offset%layout.Alignment == 0 && size >= 0 && size <= fileSize-offset
}

const (
	handleShift = 16
	seatBits    = 0xFF
	queuedFlag  = 1 << 8  // The element is on its way to the reader, or the reader has it.
	takenFlag   = 1 << 9  // The reader has the element, or is about to take it.
	onceFlag    = 1 << 10 // No writer may reuse the object.
)

func handleIn(word uint64) wire.Handle { return wire.Handle(word >> handleShift) }

// A Slot is one use of a slot, for one element.
type Slot struct {
	Index int
	wire.Ref
}

// At returns the lane at this offset of the store's file, or nil if no lane can be there.
func At(file []byte, offset int64) *Lane {
	if offset < 0 || offset%layout.Alignment != 0 || offset > int64(len(file))-wire.LaneSize {
		return nil
	}
	return (*Lane)(unsafe.Pointer(&file[offset]))
}

// State returns the reader's next position, the places that are in use, and whether the lane is closed.
func (l *Lane) State() (head, places int64, closed bool) {
	state := l.state.Load()
	return positionIn(state), int64(state & lowBits), state&closedBit != 0
}

// Closed reports whether the lane is closed.
func (l *Lane) Closed() bool { return l.state.Load()&closedBit != 0 }

// Close sends every client back to the store. Anyone may call it.
func (l *Lane) Close() {
	l.state.Or(closedBit)
	l.ReaderBell.Ring(whenever)
	l.WriterBell.Ring(whenever)
}

// IsReady reports whether the element at this position has been published.
func (l *Lane) IsReady(position int64) bool { return positionIn(l.cell(position).Load()) == position+1 }

func (l *Lane) cell(position int64) *atomic.Uint64 { return &l.cells[uint64(position)%wire.LaneCells] }

// Matches reports whether the tensors have the dtypes and shapes of a grant's components.
func Matches(components []wire.Component, tensors []layout.Tensor) bool {
	if len(tensors) != len(components) {
		return false
	}
	for i, c := range components {
		if c.DType != tensors[i].DType || c.Shape != nil && len(c.Shape) != len(tensors[i].Shape) {
			return false
		}
		for axis, size := range c.Shape {
			if size >= 0 && size != tensors[i].Shape[axis] {
				return false
			}
		}
	}
	return true
}

// changeBits clears and sets bits of a slot's word. It returns false if the store has taken the object back.
func (l *Lane) changeBits(s Slot, cleared, set uint64) bool {
	for word := &l.slots[s.Index].word; ; {
		old := word.Load()
		if handleIn(old) != s.Handle {
			return false
		}
		if word.CompareAndSwap(old, old&^cleared|set) {
			return true
		}
	}
}
