package lanes

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// Next returns the slot of the element at head, which must be ready. It returns false if the lane is damaged, or
// the store has taken the object back. Until Take succeeds, the slot's bytes may change at any time.
func (l *Lane) Next(head, fileSize int64) (Slot, bool) {
	index := int(l.cell(head).Load() & wire.LaneLowBits)
	if index >= wire.LaneSlots {
		return Slot{}, false
	}
	s := &l.slots[index]
	word := s.word.Load()
	offset, size, sound := s.object(word, fileSize)
	data, metadata := s.dataSize.Load(), s.metadataSize.Load()
	ref := wire.Ref{Handle: handleIn(word), Offset: offset, DataSize: data, MetadataSize: metadata}
	return Slot{index, ref}, sound && word&wire.SlotQueued != 0 && min(data, metadata) >= 0 && metadata <= size-data
}

// MarkTaken must come before Take. By this mark, the store tells a slot that the reader has from one that its
// writer is still filling, since neither is in a cell. It returns false if the store has taken the object back.
func (l *Lane) MarkTaken(s Slot) bool { return l.changeBits(s, 0, wire.SlotTaken) }

// Take removes the element at head, and frees its place, of which an area has this many. It returns false if the
// lane has closed. Only one thread at a time may go from Next to Take.
func (l *Lane) Take(head, places int64) bool {
	for {
		state := l.state.Load()
		if state&wire.LaneClosedBit != 0 || positionIn(state) != head {
			return false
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
func (l *Lane) ReleaseSlot(s Slot) bool { return l.changeBits(s, wire.SlotQueued|wire.SlotTaken, 0) }
