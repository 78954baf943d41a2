package queues

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A taker is a take that has passed its checks.
type taker struct {
	wire.Take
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
func (m *Member) Take(spec wire.Spec, request uint32, take wire.Take, done func(wire.Taken, error)) Cancel {
	t := &taker{Take: take, member: m, request: request, spec: spec, done: done}
	if err := t.check(); err != nil {
		done(wire.Taken{}, err)
		return nil
	}
	q := t.queue
	m.declare(q, spec)
	q.readers.note(m.session.PID)
	t.warnOfRestart()
	if q.lane != nil && q.lane.readmit(t) {
		return nil
	}
	q.closeLane()
	q.policy.begin(t)
	if q.openLane(t) {
		return nil
	}
	list := &q.takes
	if t.Peek || t.Count == 0 {
		list = &q.others
	}
	return q.await(&wait{member: m, request: request, list: list, try: t.try, fail: t.fail})
}

// Leave says that the client has dropped an iterator before its end. An unknown one is ignored.
func (m *Member) Leave(name string, reader, number uint64) {
	if q := m.registry.queues[name]; q != nil {
		id := iteratorID{m, reader, number}
		if q.lane != nil && q.lane.readerID == id {
			q.closeLane()
		}
		q.policy.leave(id)
		q.advance()
	}
}

func (t *taker) iterates() bool { return t.Epoch != wire.AnyEpoch }

func (t *taker) iteratorID() iteratorID { return iteratorID{t.member, t.Reader, t.Iterator} }

func (t *taker) followsRestart() bool { return t.Origin != 0 && !t.member.registry.issued(t.Origin) }

func (t *taker) isOfEarlierQueue() bool {
	return t.Incarnation != 0 && t.Incarnation != t.queue.Incarnation
}

func (t *taker) check() (err error) {
	if t.iterates() && t.followsRestart() {
		return wire.Errorf(wire.Unavailable, "%s", restartText(t.spec))
	}
	if t.queue, err = t.member.registry.lookUp(t.spec); err != nil {
		return err
	}
	t.recallFailures()
	switch {
	case t.iterates() && t.isOfEarlierQueue():
		return errDeleted(t.spec)
	case t.Count < 0:
		return invalid("%s: a count or an index cannot be %d", t.spec, t.Count)
	case t.Epoch < wire.CurrentEpoch || t.iterates() && (t.Peek || t.Count == 0):
		return invalid("%s: cannot take %d elements of epoch %d", t.spec, t.Count, t.Epoch)
	}
	if t.Take, err = t.queue.policy.checkTake(t); err != nil {
		return err
	}
	return t.member.checkWaitLimit(0)
}

func (t *taker) fail(err error) {
	t.queue.policy.abandon(t, err)
	t.done(wire.Taken{}, err)
}

func (t *taker) try() reason {
	items, waitsFor, err := t.queue.policy.choose(t)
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
	taken, chunks, lendable := q.policy.describe(items)
	taken.Epoch, taken.Incarnation = t.Epoch, q.Incarnation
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
		c.wasLent, c.wasPeeked = c.wasLent || taken.Lent, c.wasPeeked || t.Peek
		taken.Exclusive = taken.Exclusive && !c.wasPeeked
	}
	if len(items) == 0 {
		return taken
	}
	registry.takes++
	registry.takenBytes += size
	q.aside(len(items), func() { items = slices.Clone(items) })
	t.member.allowUndo(t.request, chunks[0].Handle, func() {
		q.inTurn(len(items), func() { t.giveBack(items, chunks) })
	})
	if t.Peek {
		t.member.forgetOldPeeks(chunks[0].Handle)
		return taken
	}
	q.policy.remove(t, items)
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
func (t *taker) giveBack(items []*item, chunks []*chunk) {
	q, m := t.queue, t.member
	if slices.ContainsFunc(chunks, func(c *chunk) bool { return !m.session.Holds(c.Handle) }) {
		return // The client has released a chunk, so it has used the items after all.
	}
	q.closeLane()
	if !t.Peek && !q.deleted {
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
		q.policy.restore(t, items)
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
