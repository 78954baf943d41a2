// Package spin decides how long to spin, that is to poll in a loop, before going to sleep.
// cc/client/spin.h is its counterpart in C++.
package spin

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// ForReply is how long a client spins for a reply: about what it costs to sleep and be woken twice.
	ForReply = 50 * time.Microsecond
	// ForRequest is how long the store spins for a request. It covers what Python and TensorFlow do
	// between two small steps.
	ForRequest = 250 * time.Microsecond

	// yieldPeriod is how often a spinning thread offers its core to others.
	yieldPeriod = 2 * time.Microsecond
	// A yield that takes this long shows that other work needs the cores, so sleeping would be quicker.
	crowdedYield = 500 * time.Microsecond
	// Spinning is then paused. The pause doubles each time that the cores turn out to be still crowded.
	shortestPause, longestPause = time.Millisecond, 128 * time.Millisecond
	// While waits are long, only one in this many spins, to find out whether they are short again.
	probePeriod = 8
)

var processStart = time.Now()

// Now returns the time since the process started. It is a cheap monotonic clock.
func Now() time.Duration { return time.Since(processStart) }

// A Policy remembers how its waits went. It spins only while they are short and there are spare cores.
type Policy struct {
	// Limit is the longest that it spins.
	Limit time.Duration

	longWaits          atomic.Uint32 // How many waits in a row have outlasted Limit.
	pause, pausedUntil atomic.Int64
	sharesCore         atomic.Bool // Whether the last yield let another thread run, which may be the peer.
}

// A Spell is one wait, from Begin to End.
type Spell struct {
	policy           *Policy
	start, nextYield time.Duration
	spinning         bool
}

// Begin starts a wait. Here and in the methods of Spell, now is the result of Now.
func (p *Policy) Begin(now time.Duration) Spell {
	s := Spell{p, now, now + yieldPeriod, p.longWaits.Load()%probePeriod == 0 && int64(now) >= p.pausedUntil.Load()}
	if p.sharesCore.Load() {
		s.nextYield = now
	}
	return s
}

// Again reports whether the caller should poll once more, and not sleep. It yields the core when that is due.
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

// End records that what the caller waited for has come.
func (s *Spell) End(now time.Duration) {
	if now-s.start >= s.policy.Limit {
		s.policy.longWaits.Add(1)
	} else if s.policy.longWaits.Load() != 0 {
		s.policy.longWaits.Store(0)
	}
}
