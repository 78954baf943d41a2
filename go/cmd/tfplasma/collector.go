package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// usualPercent is the store's GOGC. Its heap is mostly long-lived records of objects, and with Go's default the
	// heap would grow to twice their size.
	usualPercent = 15
	// mostPercent is enough for any heap that is large enough for a collection to take long.
	mostPercent = 300
	// heapPerStep is about what one step of long work allocates, such as a get for one ID.
	heapPerStep = 400
	// quietPeriod is how long the headroom lasts after the last long work began.
	quietPeriod = 2 * time.Second
)

// A collector sets how often Go collects the store's garbage.
//
// When the heap outgrows its goal, Go makes whoever allocates finish the collection. That would stall the event loop,
// and with so low a GOGC one large request is enough. So the goal is raised for as long as such requests come.
type collector struct {
	mu       sync.Mutex
	headroom int // It is the most bytes that any long work has asked for since the last quiet period.
	quiet    *time.Timer
}

func newCollector() *collector {
	c := &collector{}
	c.apply()
	return c
}

func (c *collector) makeHeadroom(steps int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.headroom = max(c.headroom, steps*heapPerStep)
	c.apply()
	if c.quiet != nil {
		c.quiet.Stop()
	}
	c.quiet = time.AfterFunc(quietPeriod, c.endHeadroom)
}

func (c *collector) endHeadroom() {
	c.mu.Lock()
	c.headroom = 0
	c.mu.Unlock()
	runtime.GC() // Otherwise the garbage would be past the lower goal at once.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apply()
}

func (c *collector) apply() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(min(usualPercent+100*c.headroom/int(live[0].Value.Uint64()+1), mostPercent))
}
