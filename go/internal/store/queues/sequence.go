package queues

import (
	"fmt"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const maxPasses = 64

// sequence implements policy for the queue that feeds a Loader. Workers lease positions and make their elements
// in any order. Each iterator gets a pass of its own, and receives that pass's elements in the order of their
// positions. No one else sees an element, so its reader may write to it.
type sequence struct {
	*queue
	// passes lists the passes that iterators have started, oldest first. One more follows them, which is kept for
	// the next iterator. Workers begin that one early, so that there is no pause between epochs. The list is
	// empty until the first Plan request.
	passes     []*pass
	lastNumber uint64
	newest     *pass // A Progress request reports on this pass.
	workers    map[*Member]bool

	sampled      int
	sample       []wire.Component
	commonShapes commonShapes

	lostWorkers int64
	timing      readTiming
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

func (s *sequence) upcoming() *pass { return s.passes[len(s.passes)-1] }

func (s *sequence) addPass(plan wire.Plan) {
	s.lastNumber++
	s.passes = append(s.passes, newPass(s.lastNumber, plan))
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
	return s.findPass(func(p *pass) bool { return p.reader == id })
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
		p.entries = nil
		return true
	})
}

func (*sequence) checkShape(wire.Spec, int) error  { return nil }
func (*sequence) shapesAgree(_, _ wire.Shape) bool { return true }
func (*sequence) fixesComponents() bool            { return false }

// knownComponents returns false until there is a sample of elements to take shapes from. A smaller sample will do
// if the workers can make no more before some are read.
func (s *sequence) knownComponents() ([]wire.Component, bool) {
	components := withShapes(s.sample, s.commonShapes)
	if s.sampled >= wire.SampleSize || s.sampled > 0 && s.registry.table.Room() < 2*s.registry.largestChunk {
		return components, true
	}
	for p, position := range s.wanted() {
		if entry := p.entry(position); entry.failure != nil {
			break
		} else if entry.item == nil {
			return nil, false
		}
	}
	return components, len(s.passes) > 0
}

func (*sequence) checkDraft(_ wire.Spec, d *draft) error { return checkElement(d.spec, d.tensors) }
func (*sequence) writerOf(d *draft) (writer, error)      { return d.member, nil }
func (*sequence) failsWhenStuck() bool                   { return false }

// destination returns where a draft goes. An Offer to a sequence has the pass's number in its Producer field, and
// the position in its Component field. The pass is nil if it has been dropped.
func (s *sequence) destination(d *draft) (p *pass, position int64) {
	return s.passNumbered(d.Producer), int64(d.Component)
}

func (s *sequence) refuses(d *draft) error {
	p, position := s.destination(d)
	if p == nil || !p.has(position) || p.entry(position).worker != d.member {
		return wire.Errorf(wire.Cancelled, "%s no longer wants position %d from this worker", s.Spec, position)
	}
	return nil
}

// hasRoom keeps room in the store for the element that a reader needs next. Later ones could otherwise fill it.
func (s *sequence) hasRoom(d *draft) bool {
	p, position := s.destination(d)
	isNeededNext := position == p.head && (p.started() || len(s.passes) == 1)
	return isNeededNext || s.registry.table.Room() >= d.size+s.registry.largestChunk
}

func (s *sequence) add(d *draft) {
	d.rows, d.components = 1, d.spec.Components
	d.updateState()
	if s.sampled++; s.sampled == 1 {
		s.sample = d.components
	}
	s.commonShapes.widen(d.tensors)
	p, position := s.destination(d)
	p.setEntry(position, entry{item: &item{index: position, parts: []part{{chunk: d.chunk}}}})
}

func (s *sequence) checkTake(t *taker) (wire.Take, error) {
	starts := s.passReadBy(t.iteratorID()) == nil
	switch {
	case len(s.passes) == 0:
		return t.Take, wire.Errorf(wire.FailedPrecondition, "%s is closed", s.Spec)
	case t.Count != 1 || t.Iterator == 0 || !t.iterates() || starts && t.Epoch != wire.CurrentEpoch:
		return t.Take, invalid("%s gives single elements to numbered iterators that have not ended", s.Spec)
	case starts && len(s.passes) > maxPasses:
		return t.Take, errTooManyIterators(s.Spec, maxPasses)
	}
	return t.Take, nil
}

func (s *sequence) begin(t *taker) {
	if s.passReadBy(t.iteratorID()) != nil {
		return
	}
	s.visitOf(t.member)
	p := s.upcoming()
	p.reader, s.newest = t.iteratorID(), p
	next := p.Plan
	next.Epoch, next.Skip = next.Epoch+1, 0
	s.addPass(next)
}

func (s *sequence) abandon(t *taker, err error) {
	if wire.CodeOf(err) == wire.OutOfRange {
		s.leave(t.iteratorID())
	}
}

// servesInOrder is false because each iterator has its own pass, and need not wait for another.
func (*sequence) servesInOrder() bool { return false }

func (s *sequence) choose(t *taker) ([]*item, reason, error) {
	p := s.passReadBy(t.iteratorID())
	if p == nil {
		return nil, answered, wire.Errorf(wire.Cancelled, "%s: the iterator was dropped", s.Spec)
	}
	if p.skipAhead(s.releaseParts); p.over() {
		return nil, answered, errEndOfEpoch
	}
	switch entry := p.entry(p.head); {
	case entry.item != nil:
		t.Epoch = p.Epoch
		return []*item{entry.item}, answered, checkBatch(t.spec, entry.item.parts[0].chunk, p.counted)
	case entry.failure != nil:
		return nil, answered, entry.failure
	case s.failure != nil:
		return nil, answered, s.failure
	}
	return nil, forElements, nil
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

// describe lets the reader keep the chunk only if another still fits in the store, and otherwise has it make a
// copy. A reader that kept the last room would wait for its next element for ever.
func (s *sequence) describe(items []*item) (wire.Taken, []*chunk, bool) {
	c := items[0].parts[0].chunk
	lendable := s.registry.table.Room() >= s.registry.largestChunk
	return wire.Taken{Chunks: []wire.Ref{c.Ref}, Components: c.components}, []*chunk{c}, lendable
}

func (s *sequence) remove(t *taker, _ []*item) {
	p := s.passReadBy(t.iteratorID())
	p.moveHead()
	p.counted++
	p.skipAhead(s.releaseParts)
	s.timing.noteTake(time.Now(), s.readers.waited.elapsed())
}

func (s *sequence) restore(t *taker, items []*item) {
	if p := s.passReadBy(t.iteratorID()); p != nil {
		p.putBack(items[0].index, items[0])
	} else {
		s.releaseParts(items[0])
	}
}

func (s *sequence) leave(id iteratorID) { s.dropPasses(func(p *pass) bool { return p.reader == id }) }

func (s *sequence) errTooFew(_, _ int64) error {
	return wire.Errorf(wire.OutOfRange, "%s is closed", s.Spec)
}

func (s *sequence) sizes() (ready, incomplete int) {
	for _, p := range s.passes {
		for _, entry := range p.entries {
			if entry.item != nil {
				ready++
			} else if entry.worker != nil {
				incomplete++
			}
		}
	}
	return ready, incomplete
}

func (s *sequence) explain() string {
	for p, position := range s.wanted() {
		if worker := p.entry(position).worker; worker != nil {
			return fmt.Sprintf("process %d is still making a batch of epoch %d", worker.session.PID, p.Epoch)
		}
	}
	return "its workers are starting, and importing what the source needs"
}

func (s *sequence) checkClose(bool) error { return invalid("%s ends when it is deleted", s.Spec) }
func (s *sequence) cancel()               { s.dropPasses(func(*pass) bool { return true }) }
func (*sequence) clear()                  {} // Dropping ready elements would leave gaps in a pass.

func (s *sequence) forget(m *Member) {
	s.dropPasses(func(p *pass) bool { return p.reader.member == m })
	if !s.workers[m] {
		return
	}
	delete(s.workers, m)
	s.lostWorkers++
	s.warnReaders(fmt.Sprintf("%s: its worker in process %d died. Another takes its place, and makes its batches "+
		"again. If the system killed it for lack of memory, use fewer workers.", s.Spec, m.session.PID))
	for _, p := range s.passes {
		for i := range p.entries {
			if p.entries[i].worker == m {
				p.entries[i] = entry{}
			}
		}
	}
}
