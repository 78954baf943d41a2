package lanes

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// Reset prepares a lane that no client can see, with its first position and the places that are in use.
func (l *Lane) Reset(head, places int64) {
	*l = Lane{}
	l.state.Store(uint64(head)<<wire.LaneShift | uint64(places))
}

// List puts an object in a slot that has none. If isElement is set the caller must then publish it, and no writer
// will reuse it. Otherwise the slot is free.
func (l *Lane) List(s Slot, isElement bool) {
	listed, word := &l.slots[s.Index], uint64(s.Handle)<<wire.LaneShift
	if isElement {
		word |= wire.SlotQueued | wire.SlotOnce
	}
	listed.offset.Store(s.Offset)
	listed.size.Store(s.Size())
	listed.checksum.Store(checksumOf(s.Handle, s.Offset, s.Size()))
	listed.dataSize.Store(s.DataSize)
	listed.metadataSize.Store(s.MetadataSize)
	listed.word.Store(word)
	l.slotCount.Store(max(l.slotCount.Load(), uint64(s.Index+1)))
}

// Unlist takes an object back if its slot is free, and reports whether it was.
func (l *Lane) Unlist(index int, handle wire.Handle) bool {
	word, free := &l.slots[index].word, uint64(handle)<<wire.LaneShift
	return word.CompareAndSwap(free, 0) || word.CompareAndSwap(free|wire.SlotOnce, 0)
}

// A Use says who can see a slot's object.
type Use struct {
	// Writer is the seat of the writer that has a view, or 0.
	Writer int
	// Queued says that a writer is filling the object, or it is ready, or the reader has it.
	Queued bool
	// Taken says that the reader has it, unless it is still in a cell.
	Taken bool
}

func useIn(word uint64) Use {
	return Use{int(word & wire.SlotSeatBits), word&wire.SlotQueued != 0, word&wire.SlotTaken != 0}
}

// UseOf returns a slot's use at this moment.
func (l *Lane) UseOf(index int) Use { return useIn(l.slots[index].word.Load()) }

// Seize takes an object back whatever its use, after Freeze. It returns that use, and the sizes of the element.
func (l *Lane) Seize(index int) (use Use, handle wire.Handle, dataSize, metadataSize int64) {
	s := &l.slots[index]
	word := s.word.Swap(0)
	return useIn(word), handleIn(word), s.dataSize.Load(), s.metadataSize.Load()
}

// A Cell is a ready element.
type Cell struct {
	Position int64
	Index    int // A damaged lane may give one that no slot has.
}

// Freeze closes the lane, and returns its last head and its ready elements, in order. The cells are closed from the
// head on, so a writer that looks for the tail cannot pass a gap.
func (l *Lane) Freeze() (head int64, ready []Cell) {
	l.Close()
	head, _, _ = l.State()
	for position := head; position < head+wire.LaneCells; position++ {
		if cell := l.cell(position).Or(wire.LaneClosedBit); positionIn(cell) == position+1 {
			ready = append(ready, Cell{position, int(cell & wire.LaneLowBits)})
		}
	}
	return head, ready
}

// CountReady returns the head and the number of ready elements. If exact is false the reader moved meanwhile, and
// there may have been no moment with that number.
func (l *Lane) CountReady() (head, count int64, exact bool) {
	head, _, _ = l.State()
	for position := head; position < head+wire.LaneCells; position++ {
		if l.IsReady(position) {
			count++
		}
	}
	after, _, _ := l.State()
	return head, count, after == head
}

// AskForNudge has the reader send a Nudge request once its next position is head. The caller must then look at the
// state again, since the reader may be there already.
func (l *Lane) AskForNudge(head int64) { l.nudgeAt.Store(head) }
