package eventloop

import (
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/spin"
)

// hotPeriod is how long a source stays hot after its last work, if other work keeps the loop awake.
const hotPeriod = spin.ForRequest

// A Source is work that can be found by reading memory, such as requests in a ring. While it is "hot",
// the loop polls it. Otherwise it is asleep, and new work must make a descriptor ready, whose handler
// calls Heat.
type Source struct {
	// Serve does what work there is, and reports whether there was any.
	Serve func() bool
	// Sleep asks to be woken through a descriptor. It returns false if there is work after all.
	Sleep func() bool

	hot      bool
	lastWork time.Duration
}

// Heat makes s hot. It is served in this round, and from then on until it sleeps.
func (l *Loop) Heat(s *Source) {
	if s.lastWork = l.now; !s.hot {
		s.hot, l.hot = true, append(l.hot, s)
	}
}

func (l *Loop) serveHot() (worked bool) {
	for i := 0; i < len(l.hot); i++ { // Serving may heat others.
		if s := l.hot[i]; s.Serve() {
			s.lastWork, worked = l.now, true
		}
	}
	return worked
}

// cool puts to sleep the sources that have had no work since the given time.
func (l *Loop) cool(since time.Duration) {
	l.hot = slices.DeleteFunc(l.hot, func(s *Source) bool {
		s.hot = s.lastWork > since || !s.Sleep()
		return !s.hot
	})
}
