package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A queue is the core that every kind of queue has. Its Spec is what its clients have declared.
type queue struct {
	wire.Spec
	registry *Registry
	policy   policy
	owner    *Member // A private queue ends with this member.

	drafts       int64
	limitedBytes int64 // This is how much of MemoryLimit the drafts and the ready items use.
	takeable     int64 // This is the size of the queue's chunks that a take could free.
	chunksGone   int64 // This many chunks have left the queue.
	bookkeeping  int64 // This is what the queue itself uses of the table's budget.

	closed, deleted bool
	// refusedWrite says that something has tried to write since the queue was closed.
	refusedWrite bool

	writing
	warning
	waiting
	turns
	laning
	writers, readers side
	lagIsTimed       bool // The stopwatch of some producer may be running.
}

// An item is what a take counts: one element, or one key of a barrier.
type item struct {
	epoch   int64
	index   int64 // A barrier numbers the inserts, and a key has the number of its first.
	arrival uint64
	key     string
	parts   []part
	missing int     // This many parts have not been written yet.
	indices []int64 // What is taken from a map has the components at these, one for each part.
	// A service's item is a batch or an answer. It has these in place of parts, and its policy releases them.
	pieces []piece
}

// A part is one row of a chunk. An element has one part, which is a whole chunk.
type part struct {
	*chunk
	row int
}

// drained reports whether no item will become ready any more.
func (q *queue) drained() bool {
	_, incomplete := q.policy.sizes()
	return q.closed && incomplete == 0
}

func (q *queue) close(cancel bool) {
	if q.closed = true; cancel {
		q.policy.cancel()
	}
}

func (q *queue) delete() {
	q.closeLane()
	q.registry.remove(q)
	if q.owner != nil {
		delete(q.owner.owned, q)
	}
	for m := range q.visits {
		delete(m.visited, q)
	}
	q.deleted = true
	q.policy.clear()
	q.close(true)
	q.advance()
}
