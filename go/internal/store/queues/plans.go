package queues

import (
	"cmp"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const maxStrands = 1 << 12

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

// Plan adds a pass to a sequence, or gives one its plan and its crew, and returns its number. A crew whose supervisor
// has gone counts as none. It returns Cancelled if the pass has been dropped, and InvalidArgument for a plan that makes
// no sense.
func (m *Member) Plan(r wire.PlanRequest) (uint64, error) {
	s, err := m.findSequence(r.Spec)
	if err != nil {
		return 0, err
	}
	p := s.passNumbered(r.Pass)
	switch plan := r.Plan; {
	case min(plan.Length, plan.Strands, plan.Skip) < 0 || plan.Strands > maxStrands:
		return 0, invalid("%s: a plan's numbers cannot be negative, and it may have at most %d strands",
			r.Spec, maxStrands)
	case p == nil && r.Pass != 0:
		return 0, wire.Errorf(wire.Cancelled, "%s: pass %d has been dropped", r.Spec, r.Pass)
	case p == nil && len(s.passes) >= maxPasses:
		return 0, errTooManyIterators(s.Spec, maxPasses)
	}
	m.declare(s.queue, r.Spec)
	if p == nil {
		p = s.addPass(r.Plan.Reader)
	}
	if !p.planned() {
		p.setPlan(r.Plan)
	}
	if s.supervisors[r.Crew] == nil {
		r.Crew = 0
	}
	if p.crew != 0 {
		s.closeLane()
	}
	s.assign(p, r.Crew)
	s.advance()
	return p.number, nil
}

// Progress waits until a sequence has had the request's number of changes, and tells done how far it has been read.
func (m *Member) Progress(request uint32, r wire.ProgressRequest, done func(wire.Progress, error)) Cancel {
	fail := func(err error) { done(wire.Progress{}, err) }
	s, err := m.findSequence(r.Spec)
	if err = cmp.Or(err, m.checkWaitLimit(0)); err != nil {
		fail(err)
		return nil
	}
	m.declare(s.queue, r.Spec)
	try := func() reason {
		if s.changes < r.Changes {
			return forPasses
		}
		done(s.progress(), nil)
		return answered
	}
	return s.await(&wait{member: m, request: request, list: &s.watches, try: try, fail: fail})
}

func (s *sequence) progress() wire.Progress {
	s.tallyLane()
	progress := wire.Progress{
		Changes: s.changes, Taken: s.readers.elements, LostWorkers: s.lostWorkers,
		ReadingTime: int64(s.timing.last.Sub(s.timing.first)),
		ReaderWait:  int64(s.timing.waitAtLast - s.timing.waitAtFirst),
	}
	if s.newest != nil && s.newest.dropped {
		progress.Passes = append(progress.Passes, s.newest.state())
	}
	for _, p := range s.passes {
		progress.Passes = append(progress.Passes, p.state())
	}
	return progress
}
