package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
)

// A use is what a chunk's bytes are waiting for.
type use uint8

const (
	filling   use = iota // Its writer.
	stuck                // A component of one of its keys.
	takeable             // A take.
	lent                 // A reader, which may keep it for ever.
	returning            // A reader, which is copying it.
	freed
	uses
)

// A chunk is the object that one put or insert wrote.
type chunk struct {
	objects.Ref
	queue   *queue
	tensors []layout.Tensor
	size    int64
	counted int64 // Against an area's memory limit.
	use     use
	lent    bool // A reader may keep it, even if that one only peeked.

	rows       int // That are still in the queue.
	incomplete int
}

func (c *chunk) set(use use) {
	q := c.queue
	q.registry.bytes[c.use] -= c.size
	q.registry.bytes[use] += c.size
	if c.use == takeable {
		q.takeable -= c.size
	}
	if use == takeable {
		q.takeable += c.size
	}
	c.use = use
}

// review sets the use of a chunk that is in its queue.
func (c *chunk) review() {
	if c.incomplete > 0 {
		c.set(stuck)
	} else {
		c.set(takeable)
	}
}

// forget takes an item's rows out of the queue.
func (q *queue) forget(it *item) {
	for _, p := range it.parts {
		if p.chunk == nil {
			continue
		}
		if p.rows--; p.rows == 0 {
			q.counted -= p.counted
			if p.lent {
				p.set(lent)
			} else {
				p.set(returning)
			}
			q.registry.keeper.Release(p.Handle, 1)
		}
	}
}

// mayLend reports whether a reader may keep size more bytes without starving the writers, as
// tf.data's shuffle and cache would: they keep elements while they wait for more.
func (r *Registry) mayLend(size int64) bool {
	for q := range r.needRoom {
		if q.Kind == Barrier { // Its insert fails unless takes make room.
			return false
		}
	}
	share := r.table.Room() + r.bytes[filling] + r.bytes[takeable] + r.bytes[lent] + r.bytes[returning]
	return r.bytes[lent]+size <= min(share/2, share-r.largest)
}

// mayFree is the most room that takes could make, given what their readers wait for.
func (r *Registry) mayFree() int64 {
	bytes := r.bytes[filling] + r.bytes[returning]
	for _, q := range r.queues {
		if len(q.takers) == 0 {
			bytes += q.takeable
		}
	}
	return bytes
}
