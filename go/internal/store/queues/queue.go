package queues

import (
	"container/list"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A queue is the core that every kind of queue has. Its Spec is what its clients have declared.
type queue struct {
	wire.Spec
	registry *Registry
	kind     kind
	owner    *Member // A private queue ends with this member.

	// commonShapes are those of an area's elements so far.
	commonShapes commonShapes

	drafts       int64
	limitedBytes int64 // This is how much of MemoryLimit the drafts and the ready items use.
	stored       int64 // This is the size of the chunks that are in the queue.
	takeable     int64 // This is the size of the queue's chunks that a take could free.
	chunksGone   int64 // This many chunks have left the queue.
	bookkeeping  int64 // This is what the queue itself uses of the table's budget.

	closed, cancelled, deleted bool
	// refusedWrite says that something has tried to write since the queue was closed.
	refusedWrite bool

	traits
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
	// A service's item is a batch or an answer. It has these in place of parts, and its kind releases them.
	pieces []piece
	aging  *list.Element // It is set while a barrier's key may expire.
}

// A part is one row of a chunk. An element has one part, which is a whole chunk.
type part struct {
	*chunk
	row int
}

// drained reports whether no item will become ready any more.
func (q *queue) drained() bool { return q.closed && q.kind.status().incomplete == 0 }

// isWithinLimits reports whether a queue that has this many ready items has room for a draft.
func (q *queue) isWithinLimits(ready int, d *draft) bool {
	return (q.Capacity == 0 || int64(ready)+q.placesPromised() < q.Capacity) &&
		(q.MemoryLimit == 0 || q.limitedBytes+d.limitedBytes <= q.MemoryLimit)
}

func (q *queue) checkClose(cancel bool) error {
	switch {
	case q.whyNotClosed != "":
		return invalid("%s %s", q.Spec, q.whyNotClosed)
	case q.closesOnce && q.closed && (q.cancelled || !cancel):
		return wire.Errorf(wire.Cancelled, "%s is already closed.", q.Spec)
	}
	return nil
}

func (q *queue) close(cancel bool) {
	if q.closed = true; cancel {
		q.cancelled = true
		q.kind.drop(incompleteItems)
	}
}

func (q *queue) delete() {
	q.registry.remove(q)
	if q.owner != nil {
		delete(q.owner.owned, q)
	}
	for m := range q.visits {
		delete(m.visited, q)
	}
	q.deleted = true
	q.kind.drop(readyItems)
	q.close(true)
	q.advance()
}
