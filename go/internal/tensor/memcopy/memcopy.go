// Package memcopy copies large buffers at the speed of memory. cc/copy is its counterpart in C++.
package memcopy

import (
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	chunkSize = 512 << 10
	// A smaller copy is likely to be read again from the cache, which streaming stores bypass.
	largeSize  = 4 << 20
	maxThreads = 8
)

// Copy copies src to the start of dst, on several threads if it is large. They must not overlap.
// It panics if dst's capacity is less than src's length.
func Copy(dst, src []byte) {
	dst = dst[:len(src)]
	if len(src) < largeSize {
		copy(dst, src)
		return
	}
	var next atomic.Int64
	work := func() {
		for {
			start := int(next.Add(chunkSize) - chunkSize)
			if start >= len(src) {
				return
			}
			end := min(start+chunkSize, len(src))
			stream(dst[start:end], src[start:end])
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxThreads) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}
