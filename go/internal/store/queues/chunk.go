package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// chunkState says who must act before a chunk's memory can be freed.
type chunkState uint8

const (
	filling    chunkState = iota // Its writer must commit it.
	incomplete                   // A writer must complete one of its keys.
	takeable                     // A reader must take it.
	lent                         // A reader must release it, and may keep it for ever.
	copying                      // A reader is copying it, and will release it at once.
	freed                        // It has no memory.
	chunkStates
)

// A chunk is the object that one put or insert wrote.
type chunk struct {
	wire.Ref
	queue        *queue
	tensors      []layout.Tensor
	size         int64
	limitedBytes int64            // This is what it uses of the queue's MemoryLimit.
	components   []wire.Component // They are set only in a queue that does not fix its components.
	state        chunkState
	wasLent      bool // A reader may be keeping it, even if that reader only peeked.
	wasPeeked    bool // Others may see it, so its taker must not write to it.

	rows           int // This many of its rows are still in the queue.
	incompleteRows int
	insert         *insert // It is nil unless the chunk is a barrier's, and may still be shrunk.
}

// limitedBytes counts tensors as TensorFlow does, which has 24 bytes for a string where we have 8.
func limitedBytes(tensors []layout.Tensor) (bytes int64) {
	for _, t := range tensors {
		bytes += t.Size
		if t.DType == wire.String {
			table, _ := layout.ByteSize(t.DType, t.Shape)
			bytes += 2 * table
		}
	}
	return bytes
}

func (c *chunk) setState(state chunkState) {
	q := c.queue
	q.registry.bytes[c.state] -= c.size
	q.registry.bytes[state] += c.size
	if c.state == takeable {
		q.takeable -= c.size
	}
	if state == takeable {
		q.takeable += c.size
	}
	if c.state == takeable || c.state == incomplete {
		q.stored -= c.size
	}
	if state == takeable || state == incomplete {
		q.stored += c.size
	}
	c.state = state
}

// updateState sets the state of a chunk that is in its queue.
func (c *chunk) updateState() {
	if c.incompleteRows > 0 {
		c.setState(incomplete)
	} else {
		c.setState(takeable)
	}
}

// releaseParts follows an item's removal.
func (*queue) releaseParts(it *item) {
	for _, p := range it.parts {
		if p.chunk != nil {
			p.releaseRow()
		}
	}
}

// releaseRow follows a row's removal. The queue lets go of the chunk with its last row.
func (c *chunk) releaseRow() {
	if c.rows--; c.rows > 0 {
		return
	}
	c.queue.limitedBytes -= c.limitedBytes
	c.queue.chunksGone++
	if c.wasLent {
		c.setState(lent)
	} else {
		c.setState(copying)
	}
	c.queue.registry.keeper.Release(c.Handle, 1)
}

// mayLend reports whether a reader may keep size more bytes. Without a limit, tf.data's shuffle and
// cache would starve the writers, because they keep elements while they wait for more.
func (r *Registry) mayLend(size int64) bool {
	for q := range r.needRoom {
		if q.failsWhenStuck { // Its write counts on this take to free the memory.
			return false
		}
	}
	if r.table.BookkeepingIsScarce() {
		return false
	}
	circulating := r.room() + r.bytes[filling] + r.bytes[takeable] + r.bytes[lent] + r.bytes[copying]
	return r.bytes[lent]+size <= min(circulating/2, circulating-r.largestChunk)
}

// room is how much the store could give to the queues, once it has spilled the objects that no one holds.
func (r *Registry) room() int64 { return r.table.Room() + r.table.Spillable() }

// freeableBytes is the most room that could come back with no further write. A queue on which a
// take already waits has too little for that take, so nothing in it counts.
func (r *Registry) freeableBytes() int64 {
	bytes := r.bytes[filling] + r.bytes[copying]
	for _, q := range r.queues {
		if len(q.takes) == 0 {
			bytes += q.takeable
		}
	}
	return bytes
}
