// Package queues holds the rules for staging areas and barriers, which docs/staging.md describes.
// It knows nothing of sockets, and callers must serialize access.
//
// Both are queues of ready items with producers, epochs and waiting takers. An area's item is ready
// when it is put; a barrier's when all its components have been inserted.
package queues

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// A Registry is all the queues of one store.
type Registry struct {
	table  *objects.Table
	keeper *objects.Session // Holds what is in the queues.
	later  func(func())
	queues map[string]*queue

	bytes             [uses]int64
	takes, takenBytes int64
	largest           int64 // Of the chunks offered since the registry was last empty.

	needRoom       map[*queue]struct{}
	retryScheduled bool
}

// NewRegistry returns an empty registry. later must call its argument soon, once the releases
// that clients have already sent have been seen.
func NewRegistry(table *objects.Table, later func(func())) *Registry {
	r := &Registry{table: table, keeper: table.NewSession(0), later: later, queues: map[string]*queue{}, needRoom: map[*queue]struct{}{}}
	table.OnRoom = r.retrySoon
	return r
}

func (r *Registry) retrySoon() {
	if len(r.needRoom) == 0 || r.retryScheduled {
		return
	}
	r.retryScheduled = true
	r.later(func() {
		waiting := r.needRoom
		r.needRoom, r.retryScheduled = map[*queue]struct{}{}, false
		for q := range waiting {
			q.settled = true
			q.advance()
			q.settled = false
		}
	})
}

// A queue is a staging area or a barrier.
type queue struct {
	Spec
	registry *Registry
	owner    *Member // Of a private queue.

	ready   []*item // In the order of compareItems.
	offers  []*wait
	takers  []*wait // Served in order.
	others  []*wait
	lastSeq uint64

	closed    bool
	deleted   bool
	advancing bool
	again     bool
	settled   bool // Whether all earlier releases have been seen.
	takeable  int64

	writers, readers side

	epochs
	area
	barrier
}

type item struct {
	epoch, index int64
	seq          uint64
	key          string
	parts        []part
	missing      int
}

// A part is one row of a chunk. An area's item has one, which is a whole chunk.
type part struct {
	*chunk
	row int
}

func compareItems(a, b *item) int {
	return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.index, b.index), cmp.Compare(a.seq, b.seq))
}

func (q *queue) addReady(items ...*item) {
	if len(items) > 0 {
		from, _ := slices.BinarySearchFunc(q.ready, slices.MinFunc(items, compareItems), compareItems)
		q.ready = append(q.ready, items...)
		slices.SortFunc(q.ready[from:], compareItems)
	}
}

// find returns the queue that spec names, and creates it if need be.
func (m *Member) find(spec Spec) (*queue, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	q := m.registry.queues[spec.Name]
	switch {
	case spec.Incarnation != 0 && (q == nil || q.Incarnation != spec.Incarnation):
		return nil, errDeleted(spec)
	case q == nil:
		q = &queue{Spec: Spec{Kind: spec.Kind, Name: spec.Name, Incarnation: rand.Uint64() | 1}, registry: m.registry}
		m.registry.queues[q.Name] = q
		if spec.Private {
			q.owner, m.owned[q] = m, struct{}{}
		}
	}
	if err := q.agree(spec); err != nil {
		return nil, err
	}
	q.Capacity, q.MemoryLimit = cmp.Or(q.Capacity, spec.Capacity), cmp.Or(q.MemoryLimit, spec.MemoryLimit)
	if q.Producers == 0 && spec.Producers != 0 || len(q.Components) == 0 && len(spec.Components) != 0 {
		q.Producers = cmp.Or(q.Producers, spec.Producers)
		if len(q.Components) == 0 {
			q.Components = spec.Components
		}
		q.advance()
	}
	return q, nil
}

func errDeleted(spec Spec) error {
	return status.Errorf(status.NotFound, "%s was deleted, or its store was restarted", spec)
}

func (q *queue) delete() {
	r := q.registry
	delete(r.queues, q.Name)
	delete(r.needRoom, q)
	if q.owner != nil {
		delete(q.owner.owned, q)
	}
	if len(r.queues) == 0 {
		r.largest = 0
	}
	q.deleted, q.closed = true, true
	q.dropReady()
	q.dropIncomplete()
	q.advance()
}

func (q *queue) dropReady() {
	for _, it := range q.ready {
		q.forget(it)
	}
	q.ready = nil
}
