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
	listed := &l.slots[s.Index]
	word := withNextTicket(listed.word.Load()) | wire.SlotListed
	if isElement {
		word |= wire.SlotQueued | wire.SlotOnce
	}
	listed.handle.Store(uint64(s.Handle))
	listed.offset.Store(s.Offset)
	listed.size.Store(s.Size())
	listed.checksum.Store(checksumOf(s.Handle, s.Offset, s.Size()))
	listed.dataSize.Store(s.DataSize)
	listed.metadataSize.Store(s.MetadataSize)
	listed.word.Store(word)
	l.slotCount.Store(max(l.slotCount.Load(), uint64(s.Index+1)))
}

// Unlist takes an object back if its slot is free, and reports whether it was.
func (l *Lane) Unlist(index int) bool {
	word := &l.slots[index].word
	old := word.Load()
	return old&wire.LaneLowBits&^wire.SlotOnce == wire.SlotListed && word.CompareAndSwap(old, old&^wire.LaneLowBits)
}

// A Use says who can see a slot's object.
type Use struct {
	// Writer is the seat of the writer that has a view, or 0.
	Writer int
	// Queued says that a writer is filling the object, or it is ready, or a reader has it.
	Queued bool
	// Taken says that the reader in the seat Reader has it, unless it is still in a cell.
	Taken  bool
	Reader int
}

func useIn(word uint64) Use {
	return Use{
		Writer: int(word & wire.SlotWriterBits), Queued: word&wire.SlotQueued != 0,
		Taken: word&wire.SlotTaken != 0, Reader: int(word & wire.SlotReaderBits >> wire.SlotReaderShift),
	}
}

// UseOf returns a slot's use at this moment.
func (l *Lane) UseOf(index int) Use { return useIn(l.slots[index].word.Load()) }

// Seize takes an object back whatever its use, after Freeze. It returns that use, and the sizes of the element.
// The handle is 0 if the slot was not listed.
func (l *Lane) Seize(index int) (use Use, handle wire.Handle, dataSize, metadataSize int64) {
	s := &l.slots[index]
	word := s.word.And(^uint64(wire.LaneLowBits))
	if word&wire.SlotListed != 0 {
		handle = wire.Handle(s.handle.Load())
	}
	return useIn(word), handle, s.dataSize.Load(), s.metadataSize.Load()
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

// CountReady returns the head and the number of ready elements. If exact is false a reader moved meanwhile, and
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

// AskForNudge has a reader send a Nudge request once the next position is head. The caller must then look at the
// state again, since the readers may be there already.
func (l *Lane) AskForNudge(head int64) { l.nudgeAt.Store(head) }
