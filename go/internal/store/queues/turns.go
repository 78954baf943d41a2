package queues

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
)

// turns lets a queue do long work in slices, such as an insert of very many keys, while the store serves other clients.
// The work must still look like one step. So the queue is busy meanwhile: it answers no waits, its other changes take
// their turns afterwards, and the caller holds back new requests for it.
type turns struct {
	busy  bool
	later []func()
	pause func() // It is set only while a slice of the long work runs.
}

// AnyBusy reports whether any queue is in the middle of long work.
func (r *Registry) AnyBusy() bool { return r.busyQueues > 0 }

// IsBusy reports whether the queue with this name is in the middle of long work. Until that ends, no request may name
// it.
func (r *Registry) IsBusy(name string) bool {
	q := r.queues[name]
	return q != nil && q.busy
}

// inTurn runs work, which makes about size steps, once the queue is not busy. Short work on a queue that is not busy
// ends before inTurn returns.
func (q *queue) inTurn(size int, work func()) {
	switch {
	case q.busy:
		q.later = append(q.later, func() { q.inTurn(size, work) })
	case size <= objects.SliceSize:
		work()
	default:
		q.busy = true
		q.registry.busyQueues++
		q.registry.table.InSlices(size, func(step func()) {
			q.pause = step
			work()
			q.endLongWork()
		})
	}
}

func (q *queue) endLongWork() {
	q.pause, q.busy = nil, false
	q.registry.busyQueues--
	for !q.busy && len(q.later) > 0 {
		next := q.later[0]
		q.later[0], q.later = nil, q.later[1:]
		next()
	}
	q.advance()
}

// step counts one step of the queue's long work, and may let others be served. Anywhere else it does nothing.
func (q *queue) step() {
	if pause := q.pause; pause != nil {
		q.pause = nil
		pause()
		q.pause = pause
	}
}

// aside makes an allocation for size things. In long work it does so on another goroutine, and pauses until then.
func (q *queue) aside(size int, allocate func()) {
	if q.pause == nil {
		allocate()
		return
	}
	finished := false
	q.registry.table.Aside(size, allocate, func() { finished = true })
	for !finished {
		q.step()
	}
}

// appendAside is append for a slice that may be so long that to grow it is long work.
func appendAside[T any](q *queue, list []T, more ...T) []T {
	if size := len(list) + len(more); size > cap(list) && size > objects.SliceSize {
		grown := list
		q.aside(size, func() { grown = slices.Grow(grown, len(more)+len(grown)/2) })
		list = grown
	}
	return append(list, more...)
}

// discard releases the parts of items that have left the queue unread.
func (q *queue) discard(items []*item) {
	q.inTurn(len(items), func() {
		for _, it := range items {
			q.releaseParts(it)
			q.step()
		}
	})
}
