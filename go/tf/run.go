package tf

// #include "shim.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"
)

// Run computes the fetches and runs the targets, with the feeds in place of their outputs.
// It returns a new tensor for each fetch, which the caller should close.
//
// It fails with InvalidArgument if a feed does not fit its output's type and static shape, or if an
// argument is nil or of another graph; with FailedPrecondition if the session or a fed tensor is
// closed; and otherwise with the error of the first kernel that failed.
func (s *Session) Run(feeds map[Output]*Tensor, fetches []Output, targets []*Operation) ([]*Tensor, error) {
	return s.RunContext(context.Background(), feeds, fetches, targets)
}

// RunContext is like Run, but cancels the run when ctx ends. Other runs go on, and the session stays
// usable. The error then matches ctx.Err(), and Cancelled or DeadlineExceeded.
//
// A timeout loses nothing. Only kernels that are waiting are cancelled, and loops. If there are none, the run
// finishes and returns its results with no error. Otherwise what it had taken from our staging areas and barriers goes
// back to them. If the step had already acted on an element, or had put one, that stands, and the error says so.
//
// Some kernels cannot be cancelled: a long computation, those of TensorFlow's MapStagingArea, and any on a remote
// Target. RunContext waits a second for those, and then returns while the step goes on.
func (s *Session) RunContext(
	ctx context.Context, feeds map[Output]*Tensor, fetches []Output, targets []*Operation,
) ([]*Tensor, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, contextError(ctx, "the run did not start")
	}
	sorted := sortFeeds(feeds)
	p, err := s.findOrCreatePlan(sorted, fetches, targets, s.local && ctx.Done() != nil)
	if err != nil {
		return nil, err
	}
	step, err := s.newStep(p, sorted)
	if err != nil {
		return nil, err
	}
	if ctx.Done() == nil {
		return step.run()
	}
	return step.runUntil(ctx)
}

// A step is one run, with its feeds. Call run or runUntil exactly once, which frees it.
type step struct {
	c       *C.tfgo_step
	id      C.int64_t
	plan    *plan
	session *Session
}

var lastStepID atomic.Int64

func (s *Session) newStep(p *plan, feeds []feed) (step, error) {
	if err := s.enter(); err != nil {
		return step{}, err
	}
	made := step{plan: p, session: s}
	if p.watched {
		made.id = C.int64_t(lastStepID.Add(1))
	}
	made.c = C.tfgo_new_step(made.id)
	for i, feed := range feeds {
		err := feed.tensor.use(func() error {
			C.tfgo_feed(made.c, feed.tensor.memory.c, C.bool(feed.tensor.memory.isBorrowed() && p.writesToInputs()))
			return p.feeds[i].accepts(feed.tensor)
		})
		if err != nil {
			made.end()
			return step{}, CodeOf(err).Errorf("cannot feed %v: %w", feed.output, err)
		}
	}
	return made, nil
}

func (s step) end() {
	C.tfgo_delete_step(s.c)
	s.session.runs.Done()
	sweepHolds()
}

func (s step) run() ([]*Tensor, error) {
	defer s.end()
	onCaller := s.plan.threads.useCaller()
	handle, err := s.plan.compile(s.session.c, onCaller)
	if err != nil {
		return nil, err
	}
	fetched := make([]*C.TF_Tensor, len(s.plan.fetches))
	start := time.Now()
	err = call(func(status *C.TF_Status) { C.tfgo_run(s.c, s.session.c, handle, unsafe.SliceData(fetched), status) })
	s.plan.threads.observe(onCaller, time.Since(start))
	if err != nil {
		return nil, s.withLosses(err)
	}
	return adoptAll(fetched), nil
}

// losses is the error of a cancelled step that had done what cannot be undone.
type losses struct {
	error
	takes, writes C.int
}

func (l losses) Unwrap() error { return l.error }

func (s step) withLosses(err error) error {
	l := losses{error: err}
	if s.id != 0 {
		C.tfgo_losses(s.id, &l.takes, &l.writes)
	}
	if l.takes+l.writes == 0 {
		return err
	}
	return l
}

func adoptAll(fetched []*C.TF_Tensor) []*Tensor {
	results := make([]*Tensor, len(fetched))
	for i, c := range fetched {
		results[i] = adopt(tensorMemory{c: c})
	}
	return results
}

type outcome struct {
	results []*Tensor
	err     error
}

func (s step) runUntil(ctx context.Context) ([]*Tensor, error) {
	ended := make(chan outcome, 1)
	go func() {
		results, err := s.run()
		ended <- outcome{results, err}
	}()
	select {
	case o := <-ended:
		return o.results, o.err
	case <-ctx.Done():
	}
	C.tfgo_cancel(s.id)
	var o outcome
	select {
	case o = <-ended:
	case <-time.After(cancelGrace):
		if C.tfgo_abandon_step(s.id) {
			go func() {
				for _, result := range (<-ended).results {
					result.Close()
				}
			}()
			return nil, contextError(ctx, "the run goes on in a kernel that cannot be cancelled")
		}
		o = <-ended
	}
	if !errors.Is(o.err, Cancelled) {
		return o.results, o.err
	}
	if l, lost := errors.AsType[losses](o.err); lost {
		return nil, contextError(ctx, fmt.Sprintf(
			"the run was cancelled after it had consumed what %d of its ops took, and made %d puts", l.takes, l.writes))
	}
	return nil, contextError(ctx, "the run was cancelled")
}
