// Package lanes is the shared memory through which writers hand elements straight to readers. It has the steps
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

// ReaderSeat is the first reader's index in Lane.Seats. So no writer has it.
const ReaderSeat = 0

func positionIn(word uint64) int64 { return int64((word &^ wire.LaneClosedBit) >> wire.LaneShift) }

func checksumOf(handle wire.Handle, offset, size int64) uint64 {
	const k = wire.SlotMultiplier
	return ((uint64(handle)*k+uint64(offset))*k + uint64(size)) * k
}

// object returns the slot's object. It returns false if the store did not write those numbers, so that a stray
// write cannot send a client into another object.
func (s *Listing) object(fileSize int64) (handle wire.Handle, offset, size int64, sound bool) {
	handle, offset, size = wire.Handle(s.handle.Load()), s.offset.Load(), s.size.Load()
	return handle, offset, size, s.checksum.Load() == checksumOf(handle, offset, size) &&
		offset >= 0 && offset%layout.Alignment == 0 && size >= 0 && size <= fileSize-offset
}

func ticketIn(word uint64) uint64 { return word >> wire.LaneShift }

// withNextTicket returns the word for a slot's next use, with no flags.
func withNextTicket(word uint64) uint64 { return (ticketIn(word) + 1) << wire.LaneShift }

// A Slot is one use of a slot, for one element.
type Slot struct {
	Index int
	wire.Ref
	ticket uint64 // No other use of the slot has the same.
}

func (s Slot) isListedIn(word uint64) bool {
	return ticketIn(word) == s.ticket && word&wire.SlotListed != 0
}

// At returns the lane at this offset of the store's file, or nil if no lane can be there.
func At(file []byte, offset int64) *Lane {
	if offset < 0 || offset%layout.Alignment != 0 || offset > int64(len(file))-wire.LaneSize {
		return nil
	}
	return (*Lane)(unsafe.Pointer(&file[offset]))
}

// State returns the next position to take, the places that are in use, and whether the lane is closed.
func (l *Lane) State() (head, places int64, closed bool) {
	state := l.state.Load()
	return positionIn(state), int64(state & wire.LaneLowBits), state&wire.LaneClosedBit != 0
}

// Head returns the next position to take.
func (l *Lane) Head() int64 { return positionIn(l.state.Load()) }

// Closed reports whether the lane is closed.
func (l *Lane) Closed() bool { return l.state.Load()&wire.LaneClosedBit != 0 }

// Close sends every client back to the store. Anyone may call it.
func (l *Lane) Close() {
	l.state.Or(wire.LaneClosedBit)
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

// clearBits clears bits of a slot's word. It returns false if the store has taken the object back.
func (l *Lane) clearBits(s Slot, bits uint64) bool {
	for word := &l.slots[s.Index].word; ; {
		old := word.Load()
		if !s.isListedIn(old) {
			return false
		}
		if word.CompareAndSwap(old, old&^bits) {
			return true
		}
	}
}
