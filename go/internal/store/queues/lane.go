package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// A lane opens once one reader has taken this many elements in a row. After a lane that was not worth
	// opening the number doubles, up to the second one.
	leastStreak, mostStreak = 4, 1024
	// A lane was worth opening if it has carried this many elements.
	worthwhileTakes = 16
	// A lane whose reader has taken nothing for this many ticks is closed.
	idleTicks = 2
	// lanesPerConnection bounds the memory of lanes, which is not part of the store's capacity.
	lanesPerConnection = 64
)

// laning is what a queue knows of its lanes.
type laning struct {
	lane *lane // It is nil unless one is open.

	steadyReader iteratorID
	streak       int // The steady reader has taken this many elements since anything else happened.
	neededStreak int
}

// A lane lets one reader take elements, and writers add them, without the store.
//
// It is only a short cut, and the store still owns the queue. While a lane is open, the store's picture of the
// queue is out of date. So any request that the lane cannot serve first closes it, which brings that picture up to
// date. Clients too close it whenever they are not sure what the store would do, and then ask the store.
type lane struct {
	*lanes.Lane
	lanePlan
	queue  *queue
	rules  laneRules
	number uint64
	offset int64

	reader   *taker // It is the take that the lane was opened for.
	readerID iteratorID
	seats    []*seat // The index is that of Lane.Seats.
	users    int     // This many members have a grant.

	// slots has the objects that the lane lists, or nil. They all count as lent, since the reader may keep any.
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
	member   *Member
	writer   writer // It is nil in the reader's seat.
	producer uint64
	spec     wire.Spec
	seatTally
}

// A lanePlan is what a policy decides about a new lane.
type lanePlan struct {
	first, end int64 // The reader takes the positions from first up to end.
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

// laneRules is the part of a policy that lets its queue have a lane.
type laneRules interface {
	// planLane returns the lane that could serve the takes like t, or false if none could now.
	planLane(t *taker) (lanePlan, bool)
	// feed moves to the lane the ready items that belong there. If it returns false, the lane must close.
	feed(l *lane) bool
	// admit says which way a write goes. For throughLane it also returns what that writer's elements must match.
	admit(l *lane, d *draft) (admission, []wire.Component)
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
	if id := t.iteratorID(); id != q.steadyReader {
		q.steadyReader, q.streak = id, 0
	}
	q.streak++
}

// openLane opens a lane if the take's reader is steady and alone, and then answers the take with a grant.
func (q *queue) openLane(t *taker) bool {
	r, m := q.registry, t.member
	rules, hasLanes := q.policy.(laneRules)
	switch {
	case !hasLanes || !m.mayJoinLane() || t.Peek || len(q.takes) > 0 || len(r.needRoom) > 0:
		return false
	case t.iteratorID() != q.steadyReader || q.streak < max(q.neededStreak, leastStreak):
		return false
	}
	for _, w := range q.others {
		if w.reason != forProducers {
			return false
		}
	}
	plan, possible := rules.planLane(t)
	if !possible {
		return false
	}
	l, err := r.newLane(plan)
	if err != nil {
		return false
	}
	l.queue, l.rules, l.reader, l.readerID = q, rules, t, t.iteratorID()
	l.seats = []*seat{{member: m, spec: t.spec}}
	if q.lane = l; !rules.feed(l) {
		q.closeLane()
		return false
	}
	t.passOnWarning()
	t.done(wire.Taken{}, l.readerGrant(t))
	r.scheduleTick()
	q.advance() // This sends the waiting writers to the lane.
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

func (m *Member) mayJoinLane() bool { return m.AcceptsLanes && len(m.lanes) < lanesPerConnection }

// grant returns the answer that admits a member to the lane.
func (l *lane) grant(m *Member, seat int, components []wire.Component) error {
	if m.lanes[l]++; m.lanes[l] == 1 {
		l.users++
	}
	grant := wire.Grant{
		Lane: l.number, Offset: l.offset, Pulse: l.queue.registry.pulse.offset,
		Seat: seat, Places: l.places, FullQueue: l.fullQueue,
		Epoch: l.epoch, End: l.end, Title: l.queue.String(), Components: components,
	}
	return grant.Redirect()
}

func (l *lane) readerGrant(t *taker) error {
	return l.grant(t.member, lanes.ReaderSeat, narrowed(withAnyShapes(l.components), t.spec.Components))
}

// readmit answers a take that one of the reader's threads sent before the grant had arrived.
func (l *lane) readmit(t *taker) bool {
	sameKind := t.iterates() == l.reader.iterates() && !t.Peek && sameComponents(t.spec, l.reader.spec)
	if l.Closed() || t.iteratorID() != l.readerID || !sameKind {
		return false
	}
	t.done(wire.Taken{}, l.readerGrant(t))
	return true
}

// redirect answers a write with a grant if it belongs in the lane. Otherwise it closes the lane if need be.
func (l *lane) redirect(d *draft) bool {
	way, components := l.rules.admit(l, d)
	if way == besideLane {
		return false
	}
	if way == throughLane && d.member.mayJoinLane() && !l.Closed() {
		if seat, seated := l.seatFor(d); seated {
			d.fail(l.grant(d.member, seat, components))
			return true
		}
	}
	l.queue.closeLane()
	return false
}

func (l *lane) seatFor(d *draft) (index int, seated bool) {
	for i, s := range l.seats {
		if s.member == d.member && s.writer == d.writer && sameComponents(s.spec, d.spec) {
			return i, true
		}
	}
	if len(l.seats) == wire.LaneSeats {
		return 0, false
	}
	l.seats = append(l.seats, &seat{member: d.member, writer: d.writer, producer: d.Producer, spec: d.spec})
	return len(l.seats) - 1, true
}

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
		if s.chunk != nil && unwanted(s) && l.Unlist(i, s.Handle) {
			l.slots[i] = laneSlot{}
			l.queue.registry.keeper.Release(s.Handle, 1)
		}
	}
}

func (s laneSlot) wasFed() bool { return s.fed != nil }

// AddSlot gives an open lane a free slot of this size, and then calls done. A lane never makes the store evict
// anything, or lend more than it would without one. It fails with ResourceExhausted instead.
func (m *Member) AddSlot(number uint64, size int64, done func(error)) {
	r := m.registry
	l := r.lanes[number]
	if m.lanes[l] == 0 || l.queue.lane != l {
		done(wire.Errorf(wire.FailedPrecondition, "lane %d is not open to this connection", number))
		return
	}
	canSpare := func() bool { return size > 0 && r.keeper.Fits(size) && r.mayLend(size) }
	if l.freeSlots(laneSlot.wasFed); !canSpare() || len(l.slots) == wire.LaneSlots {
		l.freeSlots(func(s laneSlot) bool { return !lanes.Fits(s.size, size) })
	}
	errNoRoom := wire.Errorf(wire.ResourceExhausted, "the lane cannot have another %s", bytesize.Format(size))
	if !canSpare() {
		done(errNoRoom)
		return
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
}

// followLane accounts for what the reader has taken, and closes a lane that a client has given up.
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
func (m *Member) Nudge(number uint64) {
	if l := m.registry.lanes[number]; m.lanes[l] > 0 {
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

// LeaveLane takes back one grant. An unknown lane is ignored.
func (m *Member) LeaveLane(number uint64) {
	l := m.registry.lanes[number]
	if m.lanes[l] > 1 {
		m.lanes[l]--
	} else if m.lanes[l] == 1 {
		m.leave(l)
	}
}

func (m *Member) leaveLanes() {
	for l := range m.lanes {
		m.leave(l)
	}
}

func (m *Member) leave(l *lane) {
	l.close()
	delete(m.lanes, l)
	l.users--
	l.freeIfUnused()
}

// freeIfUnused frees a closed lane's own memory once no client can look at it.
func (l *lane) freeIfUnused() {
	if r := l.queue.registry; l.users == 0 && r.lanes[l.number] != nil {
		delete(r.lanes, l.number)
		if r.table.Memory().Free(l.offset, wire.LaneSize); len(r.lanes) == 0 {
			r.stopPulse()
		}
	}
}
