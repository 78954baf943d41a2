// Package spin decides how long to poll before sleeping. cc/client/spin.h is its counterpart in C++.
package spin

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// limit is about what it costs to sleep and be woken twice.
	limit = 50 * time.Microsecond
	// yieldPeriod is the longest that another thread waits for a core that a spinner has.
	yieldPeriod = 2 * time.Microsecond
	// A yield that takes this long gave the core to real work. A sleeper would have been woken sooner.
	crowdedYield = 500 * time.Microsecond
	crowdedPause = 100 * time.Millisecond
	// After a long wait, only one in this many is begun by spinning.
	probePeriod = 8
)

var epoch = time.Now()

// Now is a cheap monotonic clock.
func Now() time.Duration { return time.Since(epoch) }

// A Policy remembers how its waits went. It spins only while they are short and cores are to spare.
type Policy struct {
	longWaits   atomic.Uint32 // In a row.
	pausedUntil atomic.Int64
	sharesCore  atomic.Bool // Whether the last yield let another thread run, which may be the peer.
}

// A Spell is one wait.
type Spell struct {
	policy           *Policy
	start, nextYield time.Duration
	spinning         bool
}

// Begin starts a wait at the time now.
func (p *Policy) Begin(now time.Duration) Spell {
	s := Spell{p, now, now + yieldPeriod, p.longWaits.Load()%probePeriod == 0 && int64(now) >= p.pausedUntil.Load()}
	if p.sharesCore.Load() {
		s.nextYield = now
	}
	return s
}

// Again reports whether to poll once more, at the time now.
func (s *Spell) Again(now time.Duration) bool {
	if s.spinning = s.spinning && now-s.start < limit; !s.spinning || now < s.nextYield {
		return s.spinning
	}
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	after := Now()
	took := after - now
	s.policy.sharesCore.Store(took > yieldPeriod)
	if s.nextYield = after; took <= yieldPeriod {
		s.nextYield += yieldPeriod
	} else if took > crowdedYield {
		s.policy.pausedUntil.Store(int64(after + crowdedPause))
	}
	return true
}

// End says that what was awaited came, at the time now.
func (s *Spell) End(now time.Duration) {
	if now-s.start >= limit {
		s.policy.longWaits.Add(1)
	} else if s.policy.longWaits.Load() != 0 {
		s.policy.longWaits.Store(0)
	}
}
