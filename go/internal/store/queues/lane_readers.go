package queues

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// This file admits readers to a lane. An area's lane may have several, and a sequence's has one.

func (s *seat) reads() bool { return s.writer == nil }

func (t *taker) mayShareLanes() bool {
	_, isArea := t.queue.kind.(*area)
	return isArea && !t.peeks && t.member.mayJoinLane()
}

// mayShareLane reports whether a take can be made in a lane of this epoch, beside other readers. An iterator's first
// take cannot, because its epoch depends on exactly what the others have taken.
func (t *taker) mayShareLane(epoch int64) bool {
	if !t.mayShareLanes() {
		return false
	}
	a := t.queue.kind.(*area)
	it := a.iterators[t.id]
	return !t.iterates() || it != nil && it.taken > 0 && it.epoch == epoch && epoch >= a.readEpoch
}

// mayAllEnter reports whether a planned lane could serve t, and all the takes that wait.
func (q *queue) mayAllEnter(t *taker, plan lanePlan) bool {
	staysOut := func(w *wait) bool { return !w.taker.mayShareLane(plan.epoch) }
	return (t.id == q.lastReader || t.mayShareLane(plan.epoch)) && !slices.ContainsFunc(q.takes, staysOut)
}

// seatOfReader returns -1 if the reader has no seat.
func (l *lane) seatOfReader(id iteratorID) int {
	return slices.IndexFunc(l.seats, func(s *seat) bool { return s.reads() && s.reader == id })
}

// redirectTake answers a take with a grant if the lane can serve it. Its reader may have a seat already, since one of
// its threads may have sent the take before the first grant arrived.
func (l *lane) redirectTake(t *taker) bool {
	index := l.seatOfReader(t.id)
	isLikeFirst := index == lanes.ReaderSeat && !t.peeks && sameComponents(t.spec, l.reader.spec)
	if l.Closed() || !isLikeFirst && !t.mayShareLane(l.epoch) {
		return false
	}
	if index < 0 {
		if index = len(l.seats); index == wire.LaneSeats {
			return false
		}
		l.seats = append(l.seats, &seat{member: t.member, reader: t.id})
	}
	l.admitReader(t, index)
	return true
}

func (l *lane) admitReader(t *taker, seat int) {
	t.passOnWarning()
	t.done(wire.Taken{}, l.grant(t.member, seat, narrowed(withAnyShapes(l.components), t.spec.Components)))
}

// takers returns the readers that took anything from a lane whose slots have been seized. A reader counts its take
// before it releases the slot, so the count or the slot shows it, wherever the reader has stopped.
func (l *lane) takers() (ids []iteratorID) {
	for i, s := range l.seats {
		if s.reads() && (s.hasTaken || l.Seats[i].Elements.Load() > 0) {
			ids = append(ids, s.reader)
		}
	}
	return ids
}
