package queues

import (
	"cmp"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A taker is a take that has passed its checks.
type taker struct {
	what wire.Selector
	// Next is what a stream needs of the selector. For any other kind it has only a count of 1.
	wire.Next
	peeks    bool // The kind sets it if the items are to stay in the queue.
	id       iteratorID
	queue    *queue
	member   *Member
	request  uint32
	spec     wire.Spec // It is the reader's own declaration.
	iterator *iterator // A stream sets it, unless the take ignores epochs.
	done     func(wire.Taken, error)
	// heardFailures is how many producers had failed when its reader last got that as an error.
	heardFailures int
}

// Take waits for items, and hands them to done in the same step in which it removes them. The member
// then has one more hold on each chunk. An iterator's take gets OutOfRange at its epoch's end.
func (m *Member) Take(request uint32, r wire.TakeRequest, done func(wire.Taken, error)) Cancel {
	t := &taker{what: r.What, id: m.idOf(r.What), member: m, request: request, spec: r.Spec, done: done}
	if err := t.check(); err != nil {
		done(wire.Taken{}, err)
		return nil
	}
	q := t.queue
	m.declare(q, r.Spec)
	q.readers.note(m.session.PID)
	if t.warnOfRestart(); q.gate(t) {
		return nil
	}
	if tracker, is := q.kind.(readerTracker); is {
		tracker.begin(t)
	}
	if q.openLane(t) {
		return nil
	}
	list := &q.takes
	if t.peeks || t.Count == 0 {
		list = &q.others
	}
	return q.await(&wait{member: m, request: request, list: list, try: t.try, fail: t.fail, taker: t})
}

// Leave says that an iterator, a caller or a server has stopped. An unknown one is ignored.
func (m *Member) Leave(r wire.LeaveRequest) {
	if q := m.registry.queues[r.Spec.Name]; q != nil {
		if tracker, is := q.kind.(readerTracker); is {
			q.gate(m.idOf(r.What))
			tracker.leave(m.idOf(r.What))
			q.advance()
		}
	}
}

// idOf returns who makes the takes that have this selector.
func (m *Member) idOf(what wire.Selector) iteratorID {
	switch what := what.(type) {
	case wire.Next:
		return iteratorID{m, what.Reader, what.Iterator}
	case wire.Answer:
		return iteratorID{m, what.Ticket, 0}
	case wire.Calls:
		return iteratorID{m, what.Server, 1}
	}
	return iteratorID{member: m}
}

func (t *taker) iterates() bool { return t.Iterator != 0 }

func (t *taker) followsRestart() bool { return t.Origin != 0 && !t.member.registry.issued(t.Origin) }

func (t *taker) check() (err error) {
	var isNext bool
	if t.Next, isNext = t.what.(wire.Next); !isNext {
		t.Count = 1
	}
	if t.iterates() && t.followsRestart() {
		return wire.Errorf(wire.Unavailable, "%s", restartText(t.spec))
	}
	if t.queue, err = t.member.registry.lookUp(t.spec); err != nil {
		return err
	}
	if t.iterates() && t.Incarnation != 0 && t.Incarnation != t.queue.Incarnation {
		return errDeleted(t.spec)
	}
	return cmp.Or(t.queue.kind.checkTake(t), t.member.checkWaitLimit(0))
}

func (t *taker) fail(err error) {
	if tracker, is := t.queue.kind.(readerTracker); is {
		tracker.abandon(t, err)
	}
	t.done(wire.Taken{}, err)
}

func (t *taker) try() reason {
	if t.queue.gate(t) { // A lane has opened while it waited.
		return answered
	}
	items, waitsFor, err := t.queue.kind.choose(t)
	if err != nil {
		t.fail(err)
		return answered
	}
	t.passOnWarning()
	if waitsFor == answered {
		t.queue.inTurn(len(items), func() { t.done(t.deliver(items), nil) })
	}
	return waitsFor
}

func (t *taker) deliver(items []*item) wire.Taken {
	q, registry := t.queue, t.queue.registry
	q.aside(len(items), func() { items = slices.Clone(items) })
	h := q.kind.handOver(t, items)
	taken, chunks, lendable := h.Taken, h.chunks, h.lendable
	taken.Incarnation = q.Incarnation
	var size int64
	for i, c := range chunks {
		if registry.keeper.Share(c.Handle, t.member.session); i == 0 || c != chunks[i-1] {
			size += c.size
		}
		q.step()
	}
	if lendable && !registry.mayLend(size) {
		registry.closeLanes() // All their slots count as lent.
	}
	taken.Lent = lendable && registry.mayLend(size)
	taken.Exclusive = taken.Lent
	for _, c := range chunks {
		c.wasLent, c.wasPeeked = c.wasLent || taken.Lent, c.wasPeeked || t.peeks
		taken.Exclusive = taken.Exclusive && !c.wasPeeked
	}
	if len(items) == 0 {
		return taken
	}
	registry.takes++
	registry.takenBytes += size
	restore := h.restore
	t.member.allowUndo(t.request, chunks[0].Handle, func() {
		q.inTurn(len(items), func() { t.giveBack(items, chunks, restore) })
	})
	if t.peeks {
		t.member.forgetOldPeeks(chunks[0].Handle)
		return taken
	}
	h.remove()
	q.countTake(t)
	q.readers.elements += int64(len(items))
	for _, it := range items {
		q.releaseParts(it)
		q.step()
	}
	for _, c := range chunks {
		c.shrinkIfMostlyTaken()
		q.step()
	}
	return taken
}

// giveBack undoes a delivery that the client could not use.
func (t *taker) giveBack(items []*item, chunks []*chunk, restore func()) {
	q, m := t.queue, t.member
	if slices.ContainsFunc(chunks, func(c *chunk) bool { return !m.session.Holds(c.Handle) }) {
		return // The client has released a chunk, so it has used the items after all.
	}
	q.gate(wire.GiveUpRequest{})
	if !t.peeks && !q.deleted {
		// The client may die during the long work below, so the queue first takes its holds.
		for _, c := range chunks {
			m.session.Share(c.Handle, q.registry.keeper)
		}
		for _, it := range items {
			for _, p := range it.parts {
				if p.rows++; p.rows == 1 {
					q.registry.keeper.Share(p.Handle, q.registry.keeper)
					p.queue.limitedBytes += p.limitedBytes
					p.updateState()
				}
			}
			q.step()
		}
		restore()
		for _, c := range chunks {
			q.registry.keeper.Release(c.Handle, 1)
		}
	}
	for _, c := range chunks {
		m.release(c.Handle)
		q.step()
	}
	q.advance()
}
