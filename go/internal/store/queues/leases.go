package queues

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// Small elements are made far ahead, so that a worker is seldom woken: this many, within this many bytes.
	maxWindow, smallWindowBytes = 256, 16 << 20
	maxCapacity                 = 1 << 16
	maxFailureSize              = 64 << 10
)

// A crew is the workers of one supervisor.
type crew struct {
	supervisor *Member
	size       int64
}

// Supervise starts a crew of workers, which lasts as long as the member. The member repeats it when its crew grows.
func (m *Member) Supervise(r wire.SuperviseRequest) error {
	s, err := lookUpKind[*sequence](m, r.Spec)
	if err != nil {
		return err
	}
	known, exists := s.crews[r.Crew]
	if r.Crew == 0 || exists && known.supervisor != m || len(s.crews) >= perConnectionLimit {
		return invalid("%s cannot start crew %d", r.Spec, r.Crew)
	}
	if r.Workers < 0 || r.Workers > maxCapacity/2 {
		return invalid("%s cannot have a crew of %d workers", r.Spec, r.Workers)
	}
	m.enter(s.queue, r.Spec, r)
	s.visitOf(m)
	s.crews[r.Crew], s.largestCrew = crew{m, r.Workers}, max(s.largestCrew, r.Workers)
	s.advance()
	return nil
}

// dismiss takes a crew's passes from it. What it has made stays.
func (s *sequence) dismiss(crew uint64) {
	delete(s.crews, crew)
	for _, p := range s.passes {
		if p.crew == crew {
			s.assign(p, 0)
		}
	}
}

// assign gives a pass to another crew, or to none.
func (s *sequence) assign(p *pass, crew uint64) {
	p.crew, p.stalled = crew, false
	p.endLeases(func(*Member) bool { return true })
}

func (p *pass) endLeases(of func(worker *Member) bool) {
	for i, e := range p.entries {
		if e.worker != nil && of(e.worker) {
			p.entries[i] = entry{}
		}
	}
}

func (s *sequence) endLeasesOf(m *Member) {
	for _, p := range s.passes {
		p.endLeases(func(worker *Member) bool { return worker == m })
	}
}

// forgetWorker frees the positions of a connection that has ended. That is a loss only if its crew has work left.
func (s *sequence) forgetWorker(m *Member) {
	crew, isWorker := s.workers[m]
	delete(s.workers, m)
	if !isWorker || !slices.ContainsFunc(s.passes, func(p *pass) bool { return p.crew == crew }) {
		return
	}
	s.endLeasesOf(m)
	s.lostWorkers++
	s.warnReaders(fmt.Sprintf("%s: its worker in process %d died. Another takes its place, and makes its batches "+
		"again. If the system killed it for lack of memory, use fewer workers.", s.Spec, m.session.PID))
}

// window is how many positions may be made ahead of a reader.
func (s *sequence) window() int64 {
	if p := s.findPass(func(p *pass) bool { return p.Ahead > 0 }); p != nil {
		return min(p.Ahead, maxCapacity)
	}
	window := min(max(s.Capacity, 2*s.largestCrew, 1), maxCapacity)
	if largest := s.registry.largestChunk; largest > 0 {
		window = max(window, min(smallWindowBytes/largest, maxWindow))
	}
	return window
}

// wanted yields the positions that a crew may make now, the most urgent first. A pass that has not started gets only
// what the pass before it leaves of its window.
func (s *sequence) wanted(crew uint64) iter.Seq2[*pass, int64] {
	return func(yield func(*pass, int64) bool) {
		left := s.window()
		for _, awaited := range [...]bool{true, false} {
			for _, p := range s.passes {
				if p.crew != crew || p.awaited != awaited || s.mustYield(p) {
					continue
				}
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
}

// Lease waits until a sequence has positions for this worker, and passes them to done.
func (m *Member) Lease(request uint32, r wire.LeaseRequest, done func(wire.LeaseReply, error)) Cancel {
	fail := func(err error) { done(wire.LeaseReply{}, err) }
	s, err := lookUpKind[*sequence](m, r.Spec)
	if err == nil && (r.Crew == 0 || r.Most < 1 || r.Worker < 0 || r.Worker >= r.Workers) {
		err = invalid("%s: worker %d of %d cannot lease %d positions", r.Spec, r.Worker, r.Workers, r.Most)
	}
	if err = cmp.Or(err, m.checkWaitLimit(0)); err != nil {
		fail(err)
		return nil
	}
	m.enter(s.queue, r.Spec, r)
	s.visitOf(m)
	s.workers[m] = r.Crew
	if r.GiveBack {
		s.endLeasesOf(m)
	}
	s.writers.note(m.session.PID)
	try := func() reason {
		p, lease := s.choosePositions(r)
		if lease.Count == 0 {
			return forReader
		}
		for i := range lease.Count {
			p.setEntry(lease.First+i*lease.Step, entry{worker: m})
		}
		done(wire.LeaseReply{Lease: lease}, nil)
		return answered
	}
	return s.await(&wait{member: m, request: request, list: &s.offers, try: try, fail: fail})
}

// choosePositions returns the most urgent run of free positions that the worker may have, or a count of 0.
func (s *sequence) choosePositions(r wire.LeaseRequest) (chosen *pass, run wire.Lease) {
	for _, p := range s.passes {
		p.skipAhead(s.releaseParts)
	}
	workers := max(r.Workers, s.crews[r.Crew].size)     // The crew may have grown since this worker started.
	most := max(min(r.Most, s.window()/(2*workers)), 1) // The rest of the window is for the other workers.
	for p, position := range s.wanted(r.Crew) {
		isFree := p.entry(position).free() && (p.Strands == 0 || p.strandOf(position)%workers == r.Worker)
		next := run.First + run.Count*run.Step
		switch {
		case run.Count == 0 && isFree:
			chosen, run = p, wire.Lease{Pass: p.number, First: position, Count: 1, Step: 1}
			if p.Strands == workers { // The worker has one strand, so its run passes over the others.
				run.Step = workers
			}
		case run.Count == 0 || p == chosen && position < next:
		case isFree && p == chosen && position == next:
			run.Count++
		default:
			return chosen, run
		}
		if run.Count == most {
			return chosen, run
		}
	}
	// The run reaches the window's edge. Unless its reader needs it next, it waits until it has grown.
	if run.Count > 0 && chosen.started() && chosen.Strands == 0 && run.First != chosen.head &&
		chosen.has(run.First+run.Count) {
		return nil, wire.Lease{}
	}
	return chosen, run
}

// Settle records that a position gets no element: it has failed, it is left out, or its strand has ended. A position
// that is no longer wanted, or is settled already, is ignored.
func (m *Member) Settle(r wire.SettleRequest) error {
	s, err := lookUpKind[*sequence](m, r.Spec)
	if err != nil {
		return err
	}
	s.gate(r)
	switch p, position := s.passNumbered(r.Pass), r.Position; {
	case p == nil || !p.has(position) || p.entry(position).settled():
	case position-p.head >= int64(max(len(p.entries), 1)):
		return invalid("%s: position %d was never leased", s.Spec, position)
	case r.Failure != "":
		p.setEntry(position, entry{failure: wire.Errorf(wire.Aborted, "%.*s", maxFailureSize, r.Failure)})
	case p.Strands == 0:
		p.setEntry(position, entry{leftOut: true})
	default:
		p.ends[p.strandOf(position)] = position
	}
	s.advance()
	return nil
}

// Remark records why a leased position is slow to come. Any other position is ignored.
func (m *Member) Remark(r wire.RemarkRequest) error {
	s, err := lookUpKind[*sequence](m, r.Spec)
	if err != nil {
		return err
	}
	s.gate(r)
	if p := s.passNumbered(r.Pass); p != nil && p.has(r.Position) && p.entry(r.Position).worker != nil {
		p.entries[r.Position-p.head].remark = fmt.Sprintf("%.*s", wire.MaxNameSize, r.Text)
		s.renewNotices(forBatch)
	}
	return nil
}
