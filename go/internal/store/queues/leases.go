package queues

import (
	"cmp"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	maxStrands = 1 << 12
	// Small elements are made far ahead, so that a worker is seldom woken: this many, within this many bytes.
	maxWindow, smallWindowBytes = 256, 4 << 20
	maxCapacity                 = 1 << 16
	maxFailureSize              = 64 << 10
)

// findSequence is Registry.lookUp for the requests that only a sequence has.
func (m *Member) findSequence(spec wire.Spec) (*sequence, error) {
	q, err := m.registry.lookUp(spec)
	if err != nil {
		return nil, err
	}
	if s, is := q.policy.(*sequence); is {
		return s, nil
	}
	return nil, invalid("%s has no passes", spec)
}

// Plan sets the next pass over a sequence. What was made for that pass so far is kept if the plan is the same.
// It returns InvalidArgument for a plan that makes no sense.
func (m *Member) Plan(spec wire.Spec, plan wire.Plan) error {
	s, err := m.findSequence(spec)
	if err != nil {
		return err
	}
	if min(plan.Length, plan.Strands, plan.Epoch, plan.Skip) < 0 || plan.Strands > maxStrands {
		return invalid("%s: a plan's numbers cannot be negative, and it may have at most %d strands", spec, maxStrands)
	}
	m.declare(s.queue, spec)
	if len(s.passes) == 0 || s.upcoming().Plan != plan {
		s.dropPasses(func(p *pass) bool { return !p.started() })
		s.addPass(plan)
	}
	s.newest = s.upcoming()
	s.advance()
	return nil
}

// window is how many positions may be made ahead of a reader.
func (s *sequence) window() int64 {
	window := min(max(s.Capacity, 1), maxCapacity)
	if largest := s.registry.largestChunk; largest > 0 {
		window = max(window, min(smallWindowBytes/largest, maxWindow))
	}
	return window
}

// wanted yields the positions that may be made now, the most urgent first. The upcoming pass gets only what
// the pass before it leaves of its window.
func (s *sequence) wanted() iter.Seq2[*pass, int64] {
	return func(yield func(*pass, int64) bool) {
		left := s.window()
		for _, p := range s.passes {
			if p.started() {
				left = s.window()
			}
			for position := range p.ahead(left) {
				if left--; !yield(p, position) {
					return
				}
			}
		}
	}
}

// Lease waits until a sequence has positions for this worker, and passes them to done.
func (m *Member) Lease(request uint32, r wire.LeaseRequest, done func(wire.Lease, error)) Cancel {
	fail := func(err error) { done(wire.Lease{}, err) }
	s, err := m.findSequence(r.Spec)
	if err == nil && (r.Most < 1 || r.Worker < 0 || r.Worker >= r.Workers) {
		err = invalid("%s: worker %d of %d cannot lease %d positions", r.Spec, r.Worker, r.Workers, r.Most)
	}
	if err = cmp.Or(err, m.checkWaitLimit(0)); err != nil {
		fail(err)
		return nil
	}
	m.declare(s.queue, r.Spec)
	s.visitOf(m)
	s.workers[m] = true
	s.writers.note(m.session.PID)
	try := func() reason {
		p, first, count := s.choosePositions(r)
		if count == 0 {
			return forReader
		}
		for position := first; position < first+count; position++ {
			p.setEntry(position, entry{worker: m})
		}
		done(wire.Lease{Pass: p.number, Seed: p.Seed, Epoch: p.Epoch, First: first, Count: count}, nil)
		return answered
	}
	return s.await(&wait{member: m, request: request, list: &s.offers, try: try, fail: fail})
}

// choosePositions returns the most urgent run of free positions that the worker may have, or a count of 0.
func (s *sequence) choosePositions(r wire.LeaseRequest) (chosen *pass, first, count int64) {
	for _, p := range s.passes {
		p.skipAhead(s.releaseParts)
	}
	most := max(min(r.Most, s.window()/(2*r.Workers)), 1) // The rest of the window is for the other workers.
	for p, position := range s.wanted() {
		isFree := p.entry(position).free() && (p.Strands == 0 || p.strandOf(position)%r.Workers == r.Worker)
		switch {
		case count == 0 && isFree:
			chosen, first, count = p, position, 1
		case count == 0:
		case isFree && p == chosen && position == first+count:
			count++
		default:
			return chosen, first, count
		}
		if count == most {
			return chosen, first, count
		}
	}
	// The run reaches the window's edge. Unless its reader needs it next, it waits until it has grown.
	if count > 0 && chosen.started() && chosen.Strands == 0 && first != chosen.head && chosen.has(first+count) {
		return nil, 0, 0
	}
	return chosen, first, count
}

// Settle records that a position gets no element: it has failed, or its strand has ended. A position that is no
// longer wanted, or is settled already, is ignored.
func (m *Member) Settle(r wire.SettleRequest) error {
	s, err := m.findSequence(r.Spec)
	if err != nil {
		return err
	}
	s.closeLane()
	switch p, position := s.passNumbered(r.Pass), r.Position; {
	case p == nil || !p.has(position) || p.entry(position).settled():
	case position-p.head >= int64(len(p.entries)):
		return invalid("%s: position %d was never leased", s.Spec, position)
	case r.Failure != "":
		p.setEntry(position, entry{failure: wire.Errorf(wire.Aborted, "%.*s", maxFailureSize, r.Failure)})
	case p.Strands == 0:
		return invalid("%s: a pass of known length has no strand to end", s.Spec)
	default:
		p.ends[p.strandOf(position)] = position
	}
	s.advance()
	return nil
}

// Progress returns how far a sequence has been read.
func (m *Member) Progress(spec wire.Spec) (wire.Progress, error) {
	s, err := m.findSequence(spec)
	if err != nil || s.newest == nil {
		return wire.Progress{}, err
	}
	s.tallyLane()
	progress := wire.Progress{
		Epoch: s.newest.Epoch, Skip: max(s.newest.counted, s.newest.Skip),
		Taken: s.readers.elements, LostWorkers: s.lostWorkers,
		ReadingTime: int64(s.timing.last.Sub(s.timing.first)),
		ReaderWait:  int64(s.timing.waitAtLast - s.timing.waitAtFirst),
	}
	if s.newest.started() && s.newest.over() {
		progress.Epoch, progress.Skip = progress.Epoch+1, 0
	}
	return progress, nil
}
