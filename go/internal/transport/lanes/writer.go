package lanes

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// AtTail stands for the position after an area's last element.
const AtTail = -1

// ClaimPlace uses one of an area's places. It returns false if all are in use, or the lane is closed.
func (l *Lane) ClaimPlace(places int64) bool {
	for {
		state := l.state.Load()
		if state&wire.LaneClosedBit != 0 || int64(state&wire.LaneLowBits) >= places {
			return false
		}
		if l.state.CompareAndSwap(state, state+1) {
			return true
		}
	}
}

// ReturnPlace undoes ClaimPlace.
func (l *Lane) ReturnPlace() {
	for {
		state := l.state.Load()
		if state&wire.LaneLowBits == 0 || l.state.CompareAndSwap(state, state-1) {
			break
		}
	}
	l.WriterBell.Ring(whenever)
}

// Fits reports whether a slot suits an element, with not too much to spare.
func Fits(slotSize, elementSize int64) bool {
	return elementSize <= slotSize && slotSize <= 2*elementSize+wire.SlotSpareBytes
}

// ClaimSlot gives a writer a free slot for an element, or returns false if none fits. It searches from the index
// first on. From here on, a store that closes the lane gives that writer a draft.
func (l *Lane) ClaimSlot(seat, first int, dataSize, metadataSize, fileSize int64) (Slot, bool) {
	count := int(min(l.slotCount.Load(), wire.LaneSlots))
	for i := range count {
		index := (first + i) % count
		s := &l.slots[index]
		word := s.word.Load()
		if word&wire.LaneLowBits != wire.SlotListed {
			continue
		}
		handle, offset, size, sound := s.object(fileSize)
		claimed := withNextTicket(word) | wire.SlotListed | wire.SlotQueued | uint64(seat)
		// The exchange fails if the store has listed another object since, so these numbers are this one's.
		if sound && Fits(size, dataSize+metadataSize) && s.word.CompareAndSwap(word, claimed) {
			s.dataSize.Store(dataSize)
			s.metadataSize.Store(metadataSize)
			ref := wire.Ref{Handle: handle, Offset: offset, DataSize: dataSize, MetadataSize: metadataSize}
			return Slot{index, ref, ticketIn(claimed)}, true
		}
	}
	return Slot{}, false
}

// Publish makes a filled slot ready at a position, or AtTail. It returns false if the store has closed the lane, or
// the position cannot be used.
func (l *Lane) Publish(s Slot, position int64) bool {
	head, _, _ := l.State()
	atTail := position == AtTail
	if atTail {
		position = max(head, l.tail.Load())
	}
	for {
		cell := l.cell(position)
		old := cell.Load()
		head, _, _ = l.State()
		switch {
		case old&wire.LaneClosedBit != 0 || position >= min(head+wire.LaneCells, wire.LaneMaxPosition):
			return false
		case positionIn(old) > position || position < head: // Another writer has used this position.
			if position++; !atTail {
				return false
			}
		// This publishes the element. Next reads the cell, and so does the store's Freeze.
		case cell.CompareAndSwap(old, uint64(position+1)<<wire.LaneShift|uint64(s.Index)):
			l.tail.Store(position + 1)
			l.ReaderBell.Ring(AtOnce)
			return true
		}
	}
}

// LeaveSlot ends a writer's view of a slot that it has published. It returns false if the store has taken the
// object back, in which case the writer has a hold to release.
func (l *Lane) LeaveSlot(s Slot) bool { return l.clearBits(s, wire.SlotWriterBits) }

// AbortSlot is like LeaveSlot, for a slot that was not published.
func (l *Lane) AbortSlot(s Slot) bool { return l.clearBits(s, wire.SlotWriterBits|wire.SlotQueued) }
