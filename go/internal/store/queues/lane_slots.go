package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// This file gives a lane the objects that it reuses, and takes them back.

// push moves a ready item to the lane, at a position or at lanes.AtTail. If it returns false, it has not.
func (l *lane) push(it *item, position int64) bool {
	q, c := l.queue, it.parts[0].chunk
	index, found := l.emptySlot()
	if !found || c.wasPeeked || !q.registry.mayLend(c.size) { // A lane's reader has each element to itself.
		return false
	}
	slot := lanes.Slot{Index: index, Ref: c.Ref}
	if l.List(slot, true); !l.Publish(slot, position) {
		l.Seize(index)
		return false
	}
	l.slots[index] = laneSlot{c, it}
	l.pushed++
	c.rows, c.wasLent = 0, true
	c.setState(lent)
	q.limitedBytes -= c.limitedBytes
	return true
}

func (l *lane) emptySlot() (index int, found bool) {
	if len(l.slots) < wire.LaneSlots {
		l.slots = append(l.slots, laneSlot{})
		return len(l.slots) - 1, true
	}
	for i, s := range l.slots {
		if s.chunk == nil {
			return i, true
		}
	}
	return 0, false
}

// freeSlots gives back the objects of the free slots that unwanted picks.
func (l *lane) freeSlots(unwanted func(laneSlot) bool) {
	for i, s := range l.slots {
		if s.chunk != nil && unwanted(s) && l.Unlist(i) {
			l.slots[i] = laneSlot{}
			l.queue.registry.keeper.Release(s.Handle, 1)
		}
	}
}

func (s laneSlot) wasFed() bool { return s.fed != nil }

// AddSlot gives an open lane a free slot of this size, and then calls done. A lane never makes the store evict
// anything, or lend more than it would without one. It fails with ResourceExhausted instead.
func (m *Member) AddSlot(_ uint32, request wire.AddSlotRequest, done func(error)) Cancel {
	r, number, size := m.registry, request.Lane, request.Size
	l := r.lanes[number]
	if m.lanes[l] == 0 || l.queue.lane != l {
		done(wire.Errorf(wire.FailedPrecondition, "lane %d is not open to this connection", number))
		return nil
	}
	canSpare := func() bool { return size > 0 && r.keeper.Fits(size) && r.mayLend(size) }
	if l.freeSlots(laneSlot.wasFed); !canSpare() || len(l.slots) == wire.LaneSlots {
		l.freeSlots(func(s laneSlot) bool { return !lanes.Fits(s.size, size) })
	}
	errNoRoom := wire.Errorf(wire.ResourceExhausted, "the lane cannot have another %s", bytesize.Format(size))
	if !canSpare() {
		done(errNoRoom)
		return nil
	}
	c := &chunk{queue: l.queue, state: freed, size: size, wasLent: true}
	list := func(ref wire.Ref, err error) {
		if err != nil {
			done(err)
			return
		}
		index, found := l.emptySlot()
		if !found || l.queue.lane != l {
			r.keeper.Release(ref.Handle, 1)
			done(errNoRoom)
			return
		}
		c.Ref, l.slots[index] = ref, laneSlot{chunk: c}
		l.List(lanes.Slot{Index: index, Ref: ref}, false)
		done(nil)
	}
	ref, hasPages, err := r.keeper.Create(objects.Request{DataSize: size, Freed: func() { c.setState(freed) }}, list)
	if err == nil {
		c.setState(lent)
		r.laneWrites, r.laneWrittenBytes = r.laneWrites-1, r.laneWrittenBytes-size
	}
	if err != nil || hasPages {
		list(ref, err)
	}
	return nil
}
