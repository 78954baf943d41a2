package objects

import "github.com/tfplasma/tfplasma/go/internal/transport/status"

// MaxIDs is the most IDs in one request.
const MaxIDs = 1 << 20

// CheckIDCount refuses a request that names more than MaxIDs.
func CheckIDCount(count int) error {
	if count > MaxIDs {
		return status.Errorf(status.InvalidArgument, "a request may name at most %d ids, not %d", MaxIDs, count)
	}
	return nil
}

// maxAwaiting bounds the memory that one session's waits take.
const maxAwaiting = 2 * MaxIDs

// Presence says whether a get found an object, and if not, why.
type Presence uint8

// The native protocol carries these numbers.
const (
	Found Presence = iota
	Absent
	Unsealed
	Evicted // Recently; later it is Absent.
	NoRoom  // It is spilled, and does not fit back in. No get waits for it.
)

// A Result answers one ID of a get. If the object was Found, the session has one more hold on it.
type Result struct {
	Ref
	Presence Presence
}

// A Wait is a get that lacks some of its objects. It holds those that it has found.
type Wait struct {
	session *Session
	results []Result
	waiters []waiter // One for each result; linked while that is missing.
	missing int
	done    func([]Result)
}

// A waiter is one missing ID of a Wait, in the list of all that wait for that ID.
type waiter struct {
	id             ID
	wait           *Wait
	index          int
	previous, next *waiter
}

// pending reports whether a wait goes on for this result.
func (r Result) pending() bool { return r.Presence != Found && r.Presence != NoRoom }

// Get holds the object if it is sealed.
func (s *Session) Get(id ID) Result {
	o := s.table.sealed(id)
	switch {
	case o == nil:
		return Result{Presence: s.table.whyMissing(id)}
	case o.spilled && s.table.restore(o) != nil:
		return Result{Presence: NoRoom}
	}
	s.hold(o)
	s.table.totals.Reads++
	s.table.totals.ReadBytes += o.Size()
	return Result{o.Ref, Found}
}

// Await gets the objects, and calls done once when all are sealed or the Wait is ended.
// The Wait is nil if done has already been called.
func (s *Session) Await(ids []ID, done func([]Result)) (*Wait, error) {
	if s.awaiting+len(ids) > maxAwaiting {
		return nil, status.Errorf(status.ResourceExhausted, "one connection may wait for at most %d ids", maxAwaiting)
	}
	w := &Wait{session: s, results: make([]Result, len(ids)), waiters: make([]waiter, len(ids)), done: done}
	for i, id := range ids {
		if w.results[i] = s.Get(id); w.results[i].pending() {
			w.waiters[i] = waiter{id: id, wait: w, index: i}
			s.table.link(&w.waiters[i])
			w.missing++
		}
	}
	if w.missing == 0 {
		done(w.results)
		return nil, nil
	}
	s.waits[w] = struct{}{}
	s.awaiting += len(ids)
	return w, nil
}

// End answers the wait with what it has found. It must not have been answered.
func (w *Wait) End() {
	w.detach()
	w.done(w.results)
}

func (w *Wait) detach() {
	s := w.session
	for i := range w.results {
		if w.results[i].pending() {
			s.table.unlinkWaiter(&w.waiters[i])
			w.results[i].Presence = s.table.whyMissing(w.waiters[i].id)
		}
	}
	delete(s.waits, w)
	s.awaiting -= len(w.results)
}

func (t *Table) whyMissing(id ID) Presence {
	switch {
	case t.objects.get(id) != nil:
		return Unsealed
	case t.evicted.has(id):
		return Evicted
	}
	return Absent
}

// wake hands a newly sealed object to all that wait for it.
func (t *Table) wake(o *object) {
	for entry := t.waiters[o.id]; entry != nil; entry = t.waiters[o.id] {
		t.unlinkWaiter(entry)
		w := entry.wait
		w.results[entry.index] = w.session.Get(o.id)
		if w.missing--; w.missing == 0 {
			w.End()
		}
	}
}

func (t *Table) link(entry *waiter) {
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
}
