package lanes

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// Next returns the slot of the element at head, which must be ready. It returns false if another reader has taken
// it, the lane is damaged, or the store has taken the object back. Until the element is this reader's, the slot's
// bytes may change at any time.
func (l *Lane) Next(head, fileSize int64) (Slot, bool) {
	const inUse = wire.SlotListed | wire.SlotQueued
	index := int(l.cell(head).Load() & wire.LaneLowBits)
	if index >= wire.LaneSlots {
		return Slot{}, false
	}
	s := &l.slots[index]
	word := s.word.Load()
	handle, offset, size, sound := s.object(fileSize)
	data, metadata := s.dataSize.Load(), s.metadataSize.Load()
	sound = sound && word&inUse == inUse && min(data, metadata) >= 0 && metadata <= size-data
	ref := wire.Ref{Handle: handle, Offset: offset, DataSize: data, MetadataSize: metadata}
	// A slot is reused only after the head has passed it, so this shows that the ticket is right.
	return Slot{index, ref, ticketIn(word)}, sound && l.Head() == head
}

// MarkTaken decides which reader gets an element, and reports whether it is the one in this seat. By this mark, the
// store also tells a slot that a reader has from one that its writer is still filling, since neither is in a cell.
func (l *Lane) MarkTaken(s Slot, seat int) bool {
	for word := &l.slots[s.Index].word; ; {
		old := word.Load()
		if !s.isListedIn(old) || old&(wire.SlotQueued|wire.SlotTaken) != wire.SlotQueued {
			return false
		}
		if word.CompareAndSwap(old, old|wire.SlotTaken|uint64(seat)<<wire.SlotReaderShift) {
			return true
		}
	}
}

// Advance removes the marked element at head, and frees its place, of which an area has this many. Readers that lost
// the element call it too, so a winner that has stopped delays no one. It returns false if the lane closed first, and
// then the element is no one's.
func (l *Lane) Advance(head, places int64) bool {
	for {
		state := l.state.Load()
		if hasPassed := positionIn(state) != head; hasPassed || state&wire.LaneClosedBit != 0 {
			return hasPassed
		}
		left := max(state&wire.LaneLowBits, 1) - 1
		// This takes the element. Once Close has changed the word, it cannot succeed.
		if l.state.CompareAndSwap(state, uint64(head+1)<<wire.LaneShift|left) {
			if int64(left) <= places/2 {
				l.WriterBell.Ring(AtOnce | AtHalf)
			} else {
				l.WriterBell.Ring(AtOnce)
			}
			return true
		}
	}
}

// ClaimNudge reports whether the reader, whose next position is head, must now send a Nudge request.
func (l *Lane) ClaimNudge(head int64) bool {
	at := l.nudgeAt.Load()
	return at != 0 && head >= at && l.nudgeAt.CompareAndSwap(at, 0)
}

// ReleaseSlot ends the reader's view of a slot. It returns false if the store has taken the object back, in which
// case the reader has a hold to release.
func (l *Lane) ReleaseSlot(s Slot) bool {
	return l.clearBits(s, wire.SlotQueued|wire.SlotTaken|wire.SlotReaderBits)
}
