// Package spin decides how long to poll before sleeping. cc/client/spin.h is its counterpart in C++.
package spin

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// ForReply is about what it costs to sleep and be woken twice.
	ForReply = 50 * time.Microsecond
	// ForRequest covers what Python and TensorFlow do between two small steps.
	ForRequest = 250 * time.Microsecond

	// yieldPeriod is the longest that another thread waits for a core that a spinner has.
	yieldPeriod = 2 * time.Microsecond
	// A yield that takes this long gave the core to real work. A sleeper would have been woken sooner.
	crowdedYield = 500 * time.Microsecond
	// Spinning then pauses, for twice as long each time that it finds the cores still crowded.
	shortestPause, longestPause = time.Millisecond, 128 * time.Millisecond
	// After a long wait, only one in this many is begun by spinning.
	probePeriod = 8
)

var epoch = time.Now()

// Now is a cheap monotonic clock.
func Now() time.Duration { return time.Since(epoch) }

// A Policy remembers how its waits went. It spins only while they are short and cores are to spare.
type Policy struct {
	// Limit is the longest that it spins.
	Limit time.Duration

	longWaits          atomic.Uint32 // In a row.
	pause, pausedUntil atomic.Int64
	sharesCore         atomic.Bool // Whether the last yield let another thread run, which may be the peer.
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
	if s.spinning = s.spinning && now-s.start < s.policy.Limit; !s.spinning || now < s.nextYield {
		return s.spinning
	}
	_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	after := Now()
	took := after - now
	s.policy.sharesCore.Store(took > yieldPeriod)
	if s.nextYield = after; took <= yieldPeriod {
		s.nextYield += yieldPeriod
	} else if took > crowdedYield {
		s.policy.backOff(now, after)
	}
	return true
}

func (p *Policy) backOff(yielded, returned time.Duration) {
	pause := shortestPause
	if stillCrowded := yielded-time.Duration(p.pausedUntil.Load()) < 4*shortestPause; stillCrowded {
		pause = min(max(2*time.Duration(p.pause.Load()), pause), longestPause)
	}
	p.pause.Store(int64(pause))
	p.pausedUntil.Store(int64(returned + pause))
}

// End says that what was awaited came, at the time now.
func (s *Spell) End(now time.Duration) {
	if now-s.start >= s.policy.Limit {
		s.policy.longWaits.Add(1)
	} else if s.policy.longWaits.Load() != 0 {
		s.policy.longWaits.Store(0)
	}
}
