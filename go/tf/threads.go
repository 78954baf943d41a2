//go:build cgo

package tf

import (
	"sync"
	"time"
)

const (
	// A step that takes at most this long on the pool may spend most of that time waking threads.
	quickOnPool = time.Millisecond
	// A step that takes longer than this on the caller's thread may gain from running kernels in parallel.
	quickOnCaller = 100 * time.Microsecond
	maxBackoff    = 1024
)

// A threadChooser runs a plan's steps on the caller's thread while they prove short there, because
// handing them to TensorFlow's inter-op pool then takes several times as long as they do.
type threadChooser struct {
	poolOnly bool

	mutex    sync.Mutex
	onCaller bool
	// After a slow step on the caller's thread, backoff quick steps must run on the pool before the next
	// try. waited counts them.
	backoff, waited int
}

func (c *threadChooser) useCaller() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.onCaller
}

func (c *threadChooser) observe(onCaller bool, took time.Duration) {
	if c.poolOnly {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch {
	case onCaller && took <= quickOnCaller:
		c.backoff /= 2
	case onCaller:
		c.onCaller, c.backoff, c.waited = false, min(2*c.backoff+1, maxBackoff), 0
	case took <= quickOnPool:
		c.waited++
		c.onCaller = c.waited > c.backoff
	}
}
