package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// maxAwaiting is the most IDs that one session may wait for at once. It bounds the memory that waits take.
const maxAwaiting = 2 * wire.MaxIDs

// A Wait is a get that lacks some of its objects. It holds those that it has found.
type Wait struct {
	session *Session
	results []wire.Result
	waiters []*waiter // Each ID that was missing at the first look has one.
	missing int
	loading int // This many of the missing objects are on their way back to memory. No timeout ends the wait for those.
	stage   waitStage
	ended   bool // End was called, perhaps before the first look at every ID.
	done    func([]wire.Result)
}

type waitStage uint8

const (
	looking waitStage = iota // It is taking its first look at each ID.
	waiting
	answering
	answered
)

// A waiter stands for one missing ID of a Wait. All the waiters for an ID form a linked list.
type waiter struct {
	id             wire.ID
	wait           *Wait // It is nil unless the waiter is in its list.
	index          int
	loading        bool
	previous, next *waiter
}

// stillAwaited reports whether a Wait goes on waiting for this result's object.
func stillAwaited(r wire.Result) bool {
	return r.Presence == wire.Absent || r.Presence == wire.Unsealed
}

// Get takes a hold on a sealed object. If there is none, the result's Presence says why.
func (s *Session) Get(id wire.ID) wire.Result {
	o := s.table.sealed(id)
	switch {
	case o == nil:
		return wire.Result{Presence: s.table.whyMissing(id)}
	case o.spilled: // Only Await can bring it back.
		return wire.Result{Presence: wire.Unsealed}
	}
	o.wasRead = true
	s.hold(o)
	s.table.totals.Reads++
	s.table.totals.ReadBytes += o.Size()
	return wire.Result{Presence: wire.Found, Ref: o.Ref}
}

// Await gets the objects, and calls done once: when all are sealed or known to be evicted, or when the Wait is ended.
// It returns a nil Wait if it has already called done. The caller must leave ids alone until then, unless there are at
// most SliceSize. It fails with ResourceExhausted if there would be too many holds or waits.
func (s *Session) Await(ids []wire.ID, done func([]wire.Result)) (*Wait, error) {
	t := s.table
	if s.awaiting+len(ids) > maxAwaiting {
		return nil, wire.Errorf(wire.ResourceExhausted, "one connection may wait for at most %d ids", maxAwaiting)
	}
	if err := t.CheckClaim(int64(len(ids)) * awaitedCost); err != nil {
		return nil, err
	}
	w := &Wait{session: s, done: done}
	s.waits[w] = struct{}{}
	s.awaiting += len(ids)
	t.Claim(int64(len(ids)) * awaitedCost)
	var results []wire.Result
	var waiters []*waiter
	allocate := func() { results, waiters = make([]wire.Result, len(ids)), make([]*waiter, 0, len(ids)) }
	t.Aside(len(ids), allocate, func() {
		w.results, w.waiters = results, waiters
		t.InSlices(len(ids), func(step func()) { w.lookAt(ids, step) })
	})
	if w.stage == answered {
		return nil, nil
	}
	return w, nil
}

func (w *Wait) lookAt(ids []wire.ID, step func()) {
	s, t := w.session, w.session.table
	for i := 0; i < len(ids) && !s.closed; i++ {
		if w.results[i] = s.Get(ids[i]); stillAwaited(w.results[i]) {
			entry := &waiter{id: ids[i], wait: w, index: i}
			w.waiters = append(w.waiters, entry)
			t.linkWaiter(entry)
			w.missing++
			t.awaitLoading(entry)
		}
		step()
	}
	w.stage = waiting
	w.endIfDue()
}

func (w *Wait) endIfDue() {
	if w.stage == waiting && (w.missing == 0 || w.ended) {
		w.End()
	}
}

// End answers the wait with the objects that are there, once the spilled ones are back. Further calls do nothing.
func (w *Wait) End() {
	if w.ended = true; w.stage != waiting || w.loading > 0 && !w.session.closed {
		return
	}
	w.stage = answering
	s, t := w.session, w.session.table
	t.InSlices(len(w.waiters), func(step func()) {
		for i := 0; i < len(w.waiters) && w.missing > 0; i++ {
			if entry := w.waiters[i]; entry.wait != nil {
				t.unlinkWaiter(entry)
				w.results[entry.index].Presence = t.whyMissing(entry.id)
			}
			step()
		}
		w.stage = answered
		delete(s.waits, w)
		s.awaiting -= len(w.results)
		t.Claim(-int64(len(w.results)) * awaitedCost)
		if !s.closed {
			w.done(w.results)
		}
	})
}

func (t *Table) whyMissing(id wire.ID) wire.Presence {
	switch {
	case t.objects.get(id) != nil:
		return wire.Unsealed
	case t.evicted.has(id):
		return wire.Evicted
	}
	return wire.Absent
}

// wake hands a newly sealed object to every Wait that lacks it.
func (t *Table) wake(o *object) {
	for entry := t.waiters[o.id]; entry != nil; entry = t.waiters[o.id] {
		w := entry.wait
		if t.unlinkWaiter(entry); !w.session.closed {
			w.results[entry.index] = w.session.Get(o.id)
		}
		w.endIfDue()
	}
}

func (t *Table) linkWaiter(entry *waiter) {
	if entry.next = t.waiters[entry.id]; entry.next != nil {
		entry.next.previous = entry
	}
	t.waiters[entry.id] = entry
}

func (t *Table) unlinkWaiter(entry *waiter) {
	switch {
	case entry.previous != nil:
		entry.previous.next = entry.next
	case entry.next != nil:
		t.waiters[entry.id] = entry.next
	default:
		delete(t.waiters, entry.id)
	}
	if entry.next != nil {
		entry.next.previous = entry.previous
	}
	entry.stopLoading()
	entry.wait.missing--
	entry.wait = nil
}
