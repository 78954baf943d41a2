package queues

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const maxPasses = 64

// sequence is the queue that feeds a Loader. Each iterator gets a pass of its own, and receives
// that pass's elements in the order of their positions. No one else sees an element, so its reader may write to it.
//
// The queue's owner is the Loader. It plans each pass, and gives it to a crew: the workers of one supervisor. They
// lease positions, and make their elements in any order. A pass with no crew stalls until the owner attends to it.
type sequence struct {
	*queue
	passes     []*pass // The oldest comes first.
	lastNumber uint64
	newest     *pass  // This one started last. Progress reports on it even after it has been dropped.
	changes    uint64 // It counts the events that the owner may have to act on.

	crews       map[uint64]crew
	largestCrew int64
	workers     map[*Member]uint64 // It has the crew of each.

	lostWorkers int64
	timing      readTiming
}

func setUpSequence(q *queue) {
	q.traits = traits{whyNotClosed: endsWithDeletion}
	q.kind = &sequence{queue: q, crews: map[uint64]crew{}, workers: map[*Member]uint64{}}
}

// readTiming measures how much of its time the reader spends waiting. It runs from the first take to the latest,
// so that the workers' start does not count.
type readTiming struct {
	first, last             time.Time
	waitAtFirst, waitAtLast time.Duration
}

func (t *readTiming) noteTake(at time.Time, waited time.Duration) {
	if t.last, t.waitAtLast = at, waited; t.first.IsZero() {
		t.first, t.waitAtFirst = at, waited
	}
}

func (s *sequence) addPass(reader uint64) *pass {
	s.lastNumber++
	p := &pass{Plan: wire.Plan{Reader: reader}, number: s.lastNumber}
	s.passes = append(s.passes, p)
	return p
}

func (s *sequence) findPass(matches func(*pass) bool) *pass {
	if i := slices.IndexFunc(s.passes, matches); i >= 0 {
		return s.passes[i]
	}
	return nil
}

func (s *sequence) passNumbered(number uint64) *pass {
	return s.findPass(func(p *pass) bool { return p.number == number })
}

func (s *sequence) passReadBy(id iteratorID) *pass {
	return s.findPass(func(p *pass) bool { return p.iterator == id })
}

func (s *sequence) dropPasses(matches func(*pass) bool) {
	s.passes = slices.DeleteFunc(s.passes, func(p *pass) bool {
		if !matches(p) {
			return false
		}
		for _, entry := range p.entries {
			if entry.item != nil {
				s.releaseParts(entry.item)
			}
		}
		p.entries, p.dropped = nil, true
		s.changes++
		return true
	})
}

func (s *sequence) hasCrew(pass uint64) bool {
	p := s.passNumbered(pass)
	return p != nil && p.crew != 0
}

// admit keeps room in the store for an element that an iterator waits for. Others could otherwise fill it.
func (s *sequence) admit(d *draft) (hasRoom bool, err error) {
	to, err := as[wire.ToSequence](s.queue, d.To)
	if err = cmp.Or(err, checkElement(d.spec, d.tensors)); err != nil {
		return false, err
	}
	p := s.passNumbered(to.Pass)
	if p == nil || !s.isMaking(d.member, p, to.Position) || !d.hasPages && s.mustYield(p) {
		return false, wire.Errorf(wire.Cancelled, "%s no longer wants position %d from this worker",
			s.Spec, to.Position)
	}
	return to.Position == p.head && s.isAwaited(p) || s.registry.room() >= d.size+s.registry.largestChunk, nil
}

// isMaking reports whether a position is the member's to write.
func (s *sequence) isMaking(m *Member, p *pass, position int64) bool {
	if !p.has(position) {
		return false
	}
	standsIn := p.crew == 0 && m == s.owner && position == p.head && p.entry(position).free()
	return standsIn || p.entry(position).worker == m
}

func (s *sequence) isAwaited(p *pass) bool { return p.awaited || s.mayWaitUnseen(p.iterator) }

// mustYield reports whether a pass is to be left alone, because its workers would wait for room in the store while
// another pass needs them.
func (s *sequence) mustYield(p *pass) bool {
	if s.isAwaited(p) || s.registry.room() >= 2*s.registry.largestChunk {
		return false
	}
	return slices.ContainsFunc(s.passes, func(other *pass) bool { return other.crew == p.crew && other.awaited })
}

func (s *sequence) add(d *draft) {
	to := d.To.(wire.ToSequence)
	d.rows = 1
	d.updateState()
	p := s.passNumbered(to.Pass)
	p.components = d.components
	p.setEntry(to.Position, entry{item: &item{index: to.Position, parts: []part{{chunk: d.chunk}}}})
}

func (s *sequence) checkTake(t *taker) error {
	switch {
	case s.owner == nil:
		return wire.Errorf(wire.FailedPrecondition, "%s is closed", s.Spec)
	case t.Count != 1 || !t.iterates():
		return invalid("%s gives single elements to iterators", s.Spec)
	case len(s.passes) >= maxPasses && s.passFor(t) == nil:
		return errTooManyIterators(s.Spec, maxPasses)
	}
	return nil
}

// passFor returns the pass that the take's iterator has, or else one that is planned for its reader, or else nil.
func (s *sequence) passFor(t *taker) *pass {
	if p := s.passReadBy(t.id); p != nil {
		return p
	}
	return s.findPass(func(p *pass) bool { return !p.started() && p.Reader == t.Reader })
}

func (s *sequence) begin(t *taker) {
	p := s.passFor(t)
	if p == nil {
		p = s.addPass(t.Reader)
	}
	if !p.started() {
		s.visitOf(t.member)
		p.iterator, s.newest = t.id, p
		s.noteChange()
	}
}

// noteChange has the owner's Progress request answered.
func (s *sequence) noteChange() { s.changes, s.changed = s.changes+1, true }

func (s *sequence) abandon(t *taker, err error) {
	if p := s.passReadBy(t.id); p != nil {
		p.awaited, p.stalled = false, false
	}
	if wire.CodeOf(err) == wire.OutOfRange {
		s.leave(t.id)
	}
}

func (s *sequence) choose(t *taker) ([]*item, reason, error) {
	p := s.passReadBy(t.id)
	if p == nil {
		return nil, answered, wire.Errorf(wire.Cancelled, "%s: the iterator was dropped", s.Spec)
	}
	if p.skipAhead(s.releaseParts); p.over() {
		return nil, answered, errEndOfEpoch
	}
	switch entry := p.entry(p.head); {
	case entry.item != nil:
		return []*item{entry.item}, answered, checkBatch(t.spec, entry.item.parts[0].chunk, p.counted)
	case entry.failure != nil:
		return nil, answered, entry.failure
	case p.crew == 0 && t.member == s.owner: // It would wait for itself.
		return nil, answered, wire.Errorf(wire.FailedPrecondition, "%s", wire.NoCrew)
	case p.crew == 0 && !p.stalled:
		p.stalled = true
		s.noteChange()
	}
	p.awaited = true
	return nil, forBatch, nil
}

// checkBatch returns an error unless a chunk is what its reader has declared, if that has declared anything.
func checkBatch(reader wire.Spec, c *chunk, number int64) error {
	sameName := func(a, b wire.Component) bool { return a.Name == b.Name }
	if len(reader.Components) > 0 && !slices.EqualFunc(reader.Components, c.components, sameName) {
		return invalid("%s: batch %d does not nest as the first batches do", reader, number)
	}
	if err := checkElement(reader, c.tensors); err != nil {
		return invalid("batch %d is unlike the first batches. %v", number, err)
	}
	return nil
}

// handOver lets the reader keep the chunk only if another still fits in the store, and otherwise has it make a
// copy. A reader that kept the last room would wait for its next element for ever.
func (s *sequence) handOver(t *taker, items []*item) handover {
	c := items[0].parts[0].chunk
	h := wholeChunk(c, c.components)
	h.lendable = s.registry.room() >= s.registry.largestChunk
	h.remove, h.restore = func() { s.removeHead(t) }, func() { s.restore(t, items[0]) }
	return h
}

func (s *sequence) removeHead(t *taker) {
	p := s.passReadBy(t.id)
	p.awaited = false
	p.moveHead()
	p.counted++
	p.skipAhead(s.releaseParts)
	s.timing.noteTake(time.Now(), s.readers.waited.elapsed())
}

func (s *sequence) restore(t *taker, it *item) {
	if p := s.passReadBy(t.id); p != nil {
		p.putBack(it.index, it)
	} else {
		s.releaseParts(it)
	}
}

// leave also drops the passes that are planned for the reader, if the owner names no iterator.
func (s *sequence) leave(id iteratorID) {
	withdraws := id.member == s.owner && id.number == 0
	s.dropPasses(func(p *pass) bool { return p.iterator == id || withdraws && !p.started() && p.Reader == id.reader })
	s.changed = true
}

func (s *sequence) status() status {
	now := status{cause: s.explain()}
	for _, p := range s.passes {
		for _, entry := range p.entries {
			if entry.item != nil {
				now.ready++
			} else if entry.worker != nil {
				now.incomplete++
			}
		}
	}
	return now
}

func (s *sequence) explain() string {
	if p := s.findPass(func(p *pass) bool { return p.awaited }); p != nil {
		switch head := p.entry(p.head); {
		case head.remark != "":
			return head.remark
		case head.worker != nil:
			return fmt.Sprintf("process %d is still making it", head.worker.session.PID)
		}
	}
	return "its workers are starting, and importing what the source needs"
}

// drop waits for the deletion, because to drop only ready elements would leave gaps in a pass.
func (s *sequence) drop(itemState) { s.dropPasses(func(*pass) bool { return s.deleted }) }

func (s *sequence) forget(m *Member) {
	s.dropPasses(func(p *pass) bool { return p.iterator.member == m })
	s.forgetWorker(m)
	for number, crew := range s.crews {
		if crew.supervisor == m {
			s.dismiss(number)
		}
	}
}
