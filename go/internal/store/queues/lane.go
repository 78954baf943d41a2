package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// A lane opens once its readers have taken this many elements in a row. After a lane that was not worth
	// opening the number doubles, up to the second one.
	leastStreak, mostStreak = 4, 1024
	// A lane was worth opening if it has carried this many elements.
	worthwhileTakes = 16
	// A lane whose readers have taken nothing for this many ticks is closed.
	idleTicks = 2
)

// laning is what a queue knows of its lanes.
type laning struct {
	lane *lane // It is nil unless one is open.

	lastReader   iteratorID
	streak       int // Readers that could share a lane have taken this many elements since anything else happened.
	neededStreak int
}

// A lane lets readers take elements, and writers add them, without the store.
//
// It is only a short cut, and the store still owns the queue. While a lane is open, the store's picture of the
// queue is out of date. So the gate closes it before any request that it cannot serve, which brings that picture up to
// date. Clients too close it whenever they are not sure what the store would do, and then ask the store.
type lane struct {
	*lanes.Lane
	lanePlan
	queue  *queue
	rules  laneRules
	number uint64
	offset int64

	reader   *taker // It is the take that the lane was opened for. A sequence's lane has no other reader.
	readerID iteratorID
	seats    []*seat // The index is that of Lane.Seats.
	users    int     // This many members have a grant.

	// slots has the objects that the lane lists, or nil. They all count as lent, since a reader may keep any.
	slots []laneSlot
	head  int64 // The store has accounted for the takes before this position.
	laneTally
	ticksIdle    int
	headLastTick int64
	damaged      bool
}

type laneSlot struct {
	*chunk
	// fed is the item that the store moved to the lane in this chunk. Others may still see such a chunk, so no
	// writer reuses it.
	fed *item
}

// A seat is one client's part in a lane.
type seat struct {
	member *Member
	writer writer // It is nil in a reader's seat.
	to     wire.Address
	spec   wire.Spec
	reader iteratorID
	// hasTaken says that the closing lane found an element that this reader had taken.
	hasTaken bool
	seatTally
}

// A lanePlan is what laneRules decide about a new lane.
type lanePlan struct {
	first, end int64 // Readers take the positions from first up to end.
	epoch      int64
	components []wire.Component

	// These matter only in an area. With no places, writers stay out of the lane.
	places, usedPlaces int64
	fullQueue          bool
	elementBytes       int64 // If the area has a memory limit, each element uses exactly this much of it.
}

// An admission says which way a write goes while a lane is open.
type admission uint8

const (
	throughLane admission = iota
	besideLane            // The store serves it, and the lane stays open.
	afterLane             // The store serves it, once it has closed the lane.
)

// laneRules fit a lane to one kind of queue. The kind itself knows nothing of them.
type laneRules interface {
	// planLane returns the lane that could serve the takes like t, or false if none could now.
	planLane(t *taker) (lanePlan, bool)
	// feed moves to the lane the ready items that belong there. If it returns false, the lane must close.
	feed(l *lane) bool
	// route says which way a write goes. For throughLane it also returns what that writer's elements must match.
	route(l *lane, d *draft) (admission, []wire.Component)
	// nudgeAfter returns how many takes it needs to help the writers that wait in the store, or 0 if none would.
	nudgeAfter(l *lane) int64
	// noteTaken accounts for takes from the lane. It returns false if there cannot have been so many.
	noteTaken(l *lane, count int64) bool
	// takeBack puts the ready items of a closed lane back into the queue. Each has its position as its index. It
	// returns false if some are missing or out of place.
	takeBack(l *lane, items []*item) bool
	// giveBack undoes the take of an item from a lane that has closed.
	giveBack(l *lane, it *item)
}

func (q *queue) countTake(t *taker) {
	if t.id != q.lastReader && !t.mayShareLanes() {
		q.streak = 0
	}
	q.lastReader = t.id
	q.streak++
}

// openLane opens a lane if the queue's readers are steady, and then answers the take with a grant.
func (q *queue) openLane(t *taker) bool {
	r, m := q.registry, t.member
	rules := laneRulesOf(q.kind)
	switch {
	case rules == nil || !m.mayJoinLane() || t.peeks || len(r.needRoom) > 0:
		return false
	case t.id != q.lastReader && !t.mayShareLanes() || q.streak < max(q.neededStreak, leastStreak):
		return false
	}
	for _, w := range q.others {
		if w.reason != forProducers {
			return false
		}
	}
	plan, possible := rules.planLane(t)
	if !possible || !q.mayAllEnter(t, plan) {
		return false
	}
	l, err := r.newLane(plan)
	if err != nil {
		return false
	}
	l.queue, l.rules, l.reader, l.readerID = q, rules, t, t.id
	l.seats = []*seat{{member: m, reader: t.id}}
	if q.lane = l; !rules.feed(l) {
		q.closeLane()
		return false
	}
	l.admitReader(t, lanes.ReaderSeat)
	r.scheduleTick()
	q.advance() // This sends the waiting writers and readers to the lane.
	return true
}

func (r *Registry) newLane(plan lanePlan) (*lane, error) {
	offset, err := r.table.AllocateNow(wire.LaneSize)
	if err != nil {
		return nil, err
	}
	memory := r.table.Memory()
	if len(r.lanes) == 0 {
		if err := r.startPulse(); err != nil {
			memory.Free(offset, wire.LaneSize)
			return nil, err
		}
	}
	r.lastLane++
	l := &lane{Lane: lanes.At(memory.Bytes(), offset), lanePlan: plan, number: r.lastLane, offset: offset}
	l.head, l.headLastTick = plan.first, plan.first
	l.Reset(plan.first, plan.usedPlaces)
	r.lanes[l.number], r.openLanes[l] = l, struct{}{}
	return l, nil
}

// A pulse lets clients see that the store lives. It lasts while there are lanes.
type pulse struct {
	*lanes.Pulse
	offset int64
}

func (r *Registry) startPulse() (err error) {
	memory := r.table.Memory()
	if r.pulse.offset, err = r.table.AllocateNow(lanes.PulseSize); err != nil {
		return err
	}
	if r.pulse.Pulse, err = lanes.StartPulse(memory.Bytes(), r.pulse.offset); err != nil {
		memory.Free(r.pulse.offset, lanes.PulseSize)
	}
	return err
}

func (r *Registry) stopPulse() {
	r.pulse.Stop()
	r.table.Memory().Free(r.pulse.offset, lanes.PulseSize)
}

// followLane accounts for what the readers have taken, and closes a lane that a client has given up.
func (q *queue) followLane() {
	if l := q.lane; l != nil {
		if head, _, closed := l.State(); !l.moveHead(head) || closed {
			q.closeLane()
		}
	}
}

// moveHead returns false if the lane is damaged.
func (l *lane) moveHead(head int64) bool {
	count := head - l.head
	if l.damaged = l.damaged || count < 0 || head > l.end; !l.damaged && count > 0 {
		l.tallySeat(lanes.ReaderSeat)
		l.damaged = !l.rules.noteTaken(l, count)
		l.head = head
		l.queue.readers.elements += count
		l.queue.registry.takes += count
	}
	return !l.damaged
}

// askForNudge makes sure that the store hears of the takes that its waiting writers need.
func (q *queue) askForNudge() {
	if l := q.lane; l != nil && len(q.offers) > 0 {
		if takes := l.rules.nudgeAfter(l); takes > 0 {
			l.AskForNudge(l.head + takes)
			head, _, _ := l.State()
			q.changed = q.changed || head >= l.head+takes
		}
	}
}

// Nudge has the store catch up with a lane. An unknown one is ignored.
func (m *Member) Nudge(r wire.NudgeRequest) {
	if l := m.registry.lanes[r.Lane]; m.lanes[l] > 0 {
		l.queue.advance()
	}
}

// tick closes an idle lane, so that its memory goes back and the ticks can stop.
func (l *lane) tick() {
	q := l.queue
	if q.advance(); q.lane != l {
		return
	}
	if l.ticksIdle++; l.head != l.headLastTick {
		l.ticksIdle, l.headLastTick = 0, l.head
	}
	if l.ticksIdle >= idleTicks {
		q.closeLane()
		return
	}
	l.freeSlots(laneSlot.wasFed)
	q.registry.scheduleTick()
}
