package queues

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// closeLanes closes every lane, which frees the slots that are not in use.
func (r *Registry) closeLanes() {
	for l := range r.openLanes {
		l.close()
	}
}

// CloseLanesOf closes the lanes of the connection whose session has this ID. What it holds there then becomes
// holds of that session.
func (r *Registry) CloseLanesOf(session uint64) {
	for l := range r.openLanes {
		for _, s := range l.seats {
			if s.member.session.ID == session {
				l.close()
			}
		}
	}
}

func (q *queue) closeLane() {
	if q.lane != nil {
		q.lane.close()
	}
}

// close turns all that is in the lane into the store's own state: its ready elements into items, the slots that
// writers are filling into drafts, and the clients' views into holds. It does nothing the second time.
func (l *lane) close() {
	q, r := l.queue, l.queue.registry
	if q.lane != l {
		return
	}
	q.lane = nil
	delete(r.openLanes, l)
	head, cells := l.Freeze()
	l.endWaits()
	l.moveHead(head)
	l.tally(head + int64(len(cells)))

	positions := map[int]int64{}
	for _, cell := range cells {
		positions[cell.Index] = cell.Position
	}
	ready := map[int64]*item{}
	for index, slot := range l.slots {
		if slot.chunk != nil {
			position, isReady := positions[index]
			if it := l.seize(index, isReady); it != nil {
				it.index, ready[position] = position, it
			}
		}
	}
	var items []*item
	for _, cell := range cells {
		if it := ready[cell.Position]; it != nil {
			items = append(items, it)
		}
	}
	if whole := l.rules.takeBack(l, items); !whole || l.damaged || len(items) != len(cells) {
		q.reportDamage()
	}
	l.slots = nil
	l.judge()
	l.freeIfUnused()
	q.advance()
}

// seize takes one object back from the lane, and gives it to whoever can see it. If it is a ready element, seize
// returns its item.
func (l *lane) seize(index int, isReady bool) (it *item) {
	slot, keeper := l.slots[index], l.queue.registry.keeper
	c := slot.chunk
	use, handle, dataSize, metadataSize := l.Seize(index)
	if handle != c.Handle || !l.isPossible(use) {
		l.damaged, use = true, lanes.Use{}
	}
	if use.Writer != lanes.ReaderSeat {
		keeper.Share(c.Handle, l.seats[use.Writer].member.session)
	}
	switch reader := l.seats[use.Reader]; {
	case isReady && (slot.wasFed() || l.describe(c, dataSize, metadataSize) == nil):
		if it = slot.fed; it == nil {
			it = &item{parts: []part{{chunk: c}}}
		}
		l.queue.enqueue(c)
		return it
	case isReady:
	case use.Taken:
		keeper.Share(c.Handle, reader.member.session)
		reader.member.takenSlots[c.Handle], reader.hasTaken = c, true
	case use.Queued && use.Writer != lanes.ReaderSeat:
		l.makeDraft(c, l.seats[use.Writer])
	}
	keeper.Release(c.Handle, 1)
	return nil
}

// isPossible reports whether a slot's use names a reader and a writer that the lane has.
func (l *lane) isPossible(use lanes.Use) bool {
	return max(use.Reader, use.Writer) < len(l.seats) && l.seats[use.Reader].reads() &&
		(use.Writer == lanes.ReaderSeat || !l.seats[use.Writer].reads())
}

// enqueue counts a chunk, which the keeper holds, as one element of the queue.
func (q *queue) enqueue(c *chunk) {
	c.rows = 1
	c.updateState()
	q.limitedBytes += c.limitedBytes
}

// describe reads what a client has written into a slot's chunk. It changes nothing if that makes no sense.
func (l *lane) describe(c *chunk, dataSize, metadataSize int64) error {
	if dataSize < 0 || metadataSize < 0 || dataSize > c.size || metadataSize > c.size-dataSize {
		return invalid("%s: %d and %d bytes do not fit a slot of %d", l.queue.Spec, dataSize, metadataSize, c.size)
	}
	metadata := bytes.Clone(l.queue.registry.table.Memory().Bytes()[c.Offset+dataSize:][:metadataSize])
	tensors, err := layout.ParseDescription(metadata, dataSize)
	if err != nil {
		return err
	}
	if !lanes.Matches(l.components, tensors) {
		return invalid("%s: an element does not have the dtypes and shapes of its lane", l.queue.Spec)
	}
	c.DataSize, c.MetadataSize, c.tensors, c.limitedBytes = dataSize, metadataSize, tensors, limitedBytes(tensors)
	c.components = l.components
	return nil
}

// makeDraft keeps the place of an element that a writer is filling. It can be committed only by CommitSlot.
func (l *lane) makeDraft(c *chunk, s *seat) {
	q := l.queue
	s.member.drafts[c.Handle] = &draft{
		chunk: c, Offer: wire.Offer{To: s.to}, spec: s.spec, member: s.member, writer: s.writer,
	}
	c.limitedBytes, c.wasLent = l.elementBytes, false
	c.setState(filling)
	q.drafts++
	q.limitedBytes += c.limitedBytes
}

func (q *queue) reportDamage() {
	err := wire.Errorf(wire.Aborted, "%s: a process has overwritten its shared memory, so elements may be lost. "+
		"Look for a stray write in its producers and its readers, delete it, and start them again", q.Spec)
	q.warnReaders(err.Error() + ".")
	q.damage = err
}

// judge decides how soon another lane may open.
func (l *lane) judge() {
	q := l.queue
	switch {
	case l.head-l.first < worthwhileTakes:
		q.streak, q.neededStreak = 0, min(2*max(q.neededStreak, leastStreak), mostStreak)
	case l.head == l.end: // Its readers have used it up, and may have the next at once.
		q.neededStreak = 0
	default:
		q.streak, q.neededStreak = 0, 0
	}
}

// closedLane closes and returns one of the member's lanes, or returns nil if it has none with that number.
func (m *Member) closedLane(number uint64) *lane {
	l := m.registry.lanes[number]
	if m.lanes[l] == 0 {
		return nil
	}
	l.close()
	return l
}

// CommitSlot is Commit for an element that the member could not publish in a lane.
func (m *Member) CommitSlot(r wire.CommitSlotRequest) error {
	e := r.Element
	l := m.closedLane(e.Lane)
	d := m.drafts[e.Ref.Handle]
	if l == nil || d == nil || d.hasPages || d.done != nil || d.queue != l.queue {
		return errNotFilling(e.Ref.Handle)
	}
	q, counted := d.queue, d.limitedBytes
	if err := l.describe(d.chunk, e.Ref.DataSize, e.Ref.MetadataSize); err != nil {
		d.discard()
		return err
	}
	q.limitedBytes += d.limitedBytes - counted
	if to, is := d.To.(wire.ToSequence); is {
		d.To = wire.ToSequence{Pass: to.Pass, Position: e.Position}
	}
	d.hasPages, d.components = true, d.spec.Components
	q.registry.laneWrites++
	return d.commit(m.session)
}

// ReturnSlot undoes the member's take of an element from a lane, and ends its hold. Anything else is ignored.
func (m *Member) ReturnSlot(r wire.ReturnSlotRequest) {
	e := r.Element
	l := m.closedLane(e.Lane)
	c := m.takenSlots[e.Ref.Handle]
	if l == nil || c == nil || c.queue != l.queue {
		return
	}
	q := l.queue
	q.closeLane()
	delete(m.takenSlots, c.Handle)
	wasTakenThere := e.Position >= l.first && e.Position < l.head
	if !q.deleted && wasTakenThere && l.describe(c, e.Ref.DataSize, e.Ref.MetadataSize) == nil {
		m.session.Share(c.Handle, q.registry.keeper)
		q.enqueue(c)
		l.rules.giveBack(l, &item{index: e.Position, parts: []part{{chunk: c}}})
	}
	m.release(c.Handle)
	q.advance()
}
