package queues

import (
	"cmp"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const maxStrands = 1 << 12

// Plan adds a pass to a sequence, or gives one its plan and its crew, and returns its number. A crew whose supervisor
// has gone counts as none. It returns Cancelled if the pass has been dropped, and InvalidArgument for a plan that makes
// no sense.
func (m *Member) Plan(r wire.PlanRequest) (reply wire.PlanReply, _ error) {
	s, err := lookUpKind[*sequence](m, r.Spec)
	if err != nil {
		return reply, err
	}
	p := s.passNumbered(r.Pass)
	switch plan := r.Plan; {
	case min(plan.Length, plan.Strands, plan.Skip, plan.Ahead) < 0 || plan.Strands > maxStrands:
		return reply, invalid("%s: a plan's numbers cannot be negative, and it may have at most %d strands",
			r.Spec, maxStrands)
	case p == nil && r.Pass != 0:
		return reply, wire.Errorf(wire.Cancelled, "%s: pass %d has been dropped", r.Spec, r.Pass)
	case p == nil && len(s.passes) >= maxPasses:
		return reply, errTooManyIterators(s.Spec, maxPasses)
	}
	m.enter(s.queue, r.Spec, r)
	if p == nil {
		p = s.addPass(r.Plan.Reader)
	}
	if !p.planned() {
		p.setPlan(r.Plan)
	}
	if s.crews[r.Crew].supervisor == nil {
		r.Crew = 0
	}
	s.assign(p, r.Crew)
	s.advance()
	return wire.PlanReply{Pass: p.number}, nil
}

// Progress waits until a sequence has had the request's number of changes, and tells done how far it has been read.
func (m *Member) Progress(request uint32, r wire.ProgressRequest, done func(wire.ProgressReply, error)) Cancel {
	fail := func(err error) { done(wire.ProgressReply{}, err) }
	s, err := lookUpKind[*sequence](m, r.Spec)
	if err = cmp.Or(err, m.checkWaitLimit(0)); err != nil {
		fail(err)
		return nil
	}
	m.enter(s.queue, r.Spec, r)
	try := func() reason {
		if s.changes < r.Changes {
			return forPasses
		}
		done(wire.ProgressReply{Progress: s.progress()}, nil)
		return answered
	}
	return s.await(&wait{member: m, request: request, list: &s.watches, try: try, fail: fail})
}

func (s *sequence) progress() wire.Progress {
	s.updateCounts()
	progress := wire.Progress{
		Changes: s.changes, Taken: s.readers.elements, Workers: s.largestCrew, LostWorkers: s.lostWorkers,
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
