package link

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// cc/client/seat.cc has the same figures, and gives the reasons for them.
const (
	longestWait      = 500 * time.Millisecond
	catchUpTime      = 2 * time.Millisecond
	waitForHalf      = 500 * time.Microsecond
	quickWriter      = 20 * time.Microsecond
	pause            = 500 * time.Microsecond
	spinLimit        = 50 * time.Microsecond
	mostSkippedSpins = 256
	// A futex cannot wait for a context, so a sleeper looks at it this often.
	cancellationPeriod = 20 * time.Millisecond
)

type seatWaits struct {
	// sleeper lets one goroutine at a time sleep on the futex, since each one would take a thread.
	sleeper                            chan struct{}
	lastWait, spinsToSkip, spinBackoff atomic.Int64
}

// await waits until ready returns true or the lane closes, which it does itself once the limit has passed. At
// first it asks to be woken only at when.
func (s *Seat) await(ctx context.Context, ready func() bool, when lanes.When, limit time.Duration) error {
	isOver := func() bool { return ready() || s.lane.Closed() }
	start := lanes.Now()
	s.counts.WaitingSince.Store(int64(start))
	defer func() {
		if since := s.counts.WaitingSince.Swap(0); since > 0 { // The store takes it if it closes the lane first.
			s.counts.Waited.Add(int64(lanes.Now()) - since)
		}
	}()
	hasPaused, patience := start-time.Duration(s.lastWait.Swap(int64(start))) > pause, cancellationPeriod
	if when == lanes.AtHalf {
		patience = waitForHalf
	}
	if when != lanes.AtStall && !hasPaused && s.spin(isOver, start) {
		return nil
	}
	select {
	case s.sleeper <- struct{}{}:
		defer func() { <-s.sleeper }()
	case <-ctx.Done():
	}
	for {
		waited := lanes.Now() - start
		switch why := s.link.WhyEnded(ctx); {
		case why != nil:
			return s.errGaveUp(why)
		case s.link.Lost():
			return s.link.lossError()
		case isOver():
			return nil
		case waited >= limit:
			s.lane.Close()
		case waited < patience:
			s.sleep(ctx, isOver, when, min(limit, patience)-waited)
		default:
			s.sleep(ctx, isOver, lanes.AtOnce, min(limit-waited, cancellationPeriod))
		}
	}
}

func (s *Seat) spin(ready func() bool, start time.Duration) bool {
	if skips := s.spinsToSkip.Load(); skips > 0 {
		s.spinsToSkip.Store(skips - 1)
		return false
	}
	for lanes.Now()-start < spinLimit {
		if ready() {
			s.spinBackoff.Store(0)
			return true
		}
	}
	backoff := s.spinBackoff.Load()
	s.spinsToSkip.Store(backoff)
	s.spinBackoff.Store(min(2*backoff+1, mostSkippedSpins))
	return false
}

func (s *Seat) sleep(ctx context.Context, ready func() bool, when lanes.When, timeout time.Duration) {
	if deadline, has := ctx.Deadline(); has {
		timeout = min(timeout, max(time.Until(deadline), spinLimit))
	}
	bell := &s.lane.WriterBell
	if s.reads {
		bell.Ring(lanes.AtStall)
		bell = &s.lane.ReaderBell
	}
	bell.Sleep(ready, when, lanes.Now()+timeout)
}

func (s *Seat) errGaveUp(why error) error {
	what := "a reader to make room"
	if s.reads {
		what = "elements"
	}
	return fmt.Errorf("%w: %w", wire.Errorf(wire.WaitEnded, "%s: gave up waiting for %s", s.Title, what), why)
}
