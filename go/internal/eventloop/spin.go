package eventloop

import (
	"time"

	"golang.org/x/sys/unix"
)

// spinLimit is about what it costs to sleep and be woken twice.
const spinLimit = 50 * time.Microsecond

// A spinner polls briefly before sleeping, but only while requests come that close together.
type spinner struct {
	started time.Time
	busy    bool // Whether the last wait was short.
}

func (s *spinner) start()  { s.started = time.Now() }
func (s *spinner) finish() { s.busy = time.Since(s.started) < spinLimit }

// again reports whether to poll once more. It first lets any other thread have the core.
func (s *spinner) again() bool {
	if !s.busy || time.Since(s.started) >= spinLimit {
		return false
	}
	_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
	return true
}
