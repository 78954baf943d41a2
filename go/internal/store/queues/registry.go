// Package queues holds the rules for staging areas and barriers, which docs/staging.md describes, and for
// the other kinds of queue: reader groups, maps, latest values, services, and the sequences under a Loader.
// It knows nothing of sockets, and callers must serialize access.
//
// A queue is a core and a kind. The core has producers, epochs, room in the store and waiting
// requests. The kind says when an item is ready and who gets it; see kind.go. Each request is checked whole
// before any of it takes effect, so one that fails has changed nothing.
//
// A queue with steady readers opens a lane, through which clients hand over elements without the store.
// lane.go explains how the two stay in step.
package queues

import (
	"math/rand/v2"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Scheduler calls functions later, serialized with the registry's other calls.
type Scheduler interface {
	// AfterNextRound calls f once the releases that clients have already sent have been handled.
	AfterNextRound(f func())
	// After calls f when the delay has passed.
	After(delay time.Duration, f func())
}

// A Registry is all the queues of one store.
type Registry struct {
	table     *objects.Table
	keeper    *objects.Session // It holds the chunks that are in queues.
	scheduler Scheduler
	now       func() time.Time
	queues    map[string]*queue
	// storeID is the upper half of every incarnation, which tells a restart from a deletion.
	storeID uint32

	bytes             [chunkStates]int64
	takes, takenBytes int64
	// largestAccepted is the largest write since the registry last had no queue. largestChunk also counts those
	// that are waiting.
	largestAccepted, largestChunk int64

	lanes     map[uint64]*lane // It has the closed ones too, until every client has left them.
	openLanes map[*lane]struct{}
	lastLane  uint64
	pulse     pulse
	// These correct the table's count of writes, which has each slot of a lane once, however often it is filled.
	laneWrites, laneWrittenBytes int64

	needRoom       map[*queue]struct{} // In these, an offer waits for room in the store.
	retryScheduled bool
	tickScheduled  bool
	busyQueues     int
}

// NewRegistry returns an empty registry whose queues keep their elements in table.
func NewRegistry(table *objects.Table, scheduler Scheduler) *Registry {
	r := &Registry{
		table: table, keeper: table.NewSession(0), scheduler: scheduler, now: time.Now, storeID: rand.Uint32(),
		queues: map[string]*queue{}, needRoom: map[*queue]struct{}{},
		lanes: map[uint64]*lane{}, openLanes: map[*lane]struct{}{},
	}
	table.OnRoom, table.OnShortage, table.ExplainFull = r.retrySoon, r.closeLanes, r.nameLargest
	return r
}

// retrySoon has the offers that wait for room in the store tried again.
func (r *Registry) retrySoon() {
	if len(r.needRoom) == 0 || r.retryScheduled {
		return
	}
	r.retryScheduled = true
	r.scheduler.AfterNextRound(func() {
		waiting := r.needRoom
		r.needRoom, r.retryScheduled = map[*queue]struct{}{}, false
		for q := range waiting {
			q.releasesSeen = true
			q.advance()
			q.releasesSeen = false
		}
	})
}

// lookUp returns the queue that spec names, if spec agrees with it. It changes nothing: a queue
// that does not exist yet is returned empty, and exists only once Member.declare has added it.
func (r *Registry) lookUp(spec wire.Spec) (*queue, error) {
	setUp, known := kinds[spec.Kind]
	if !known {
		return nil, invalid("there is no queue of kind %d", spec.Kind)
	}
	existing := r.queues[spec.Name]
	q := existing
	if q == nil || q.Kind != spec.Kind {
		q = &queue{Spec: wire.Spec{Kind: spec.Kind, Name: spec.Name}, registry: r}
		setUp(q)
	}
	if err := checkDeclaration(spec, q.shapes); err != nil {
		return nil, err
	}
	g, isGroup := q.kind.(*group)
	if spec.Incarnation != 0 && !isGroup && (existing == nil || existing.Incarnation != spec.Incarnation) {
		return nil, errDeleted(spec)
	}
	if existing != nil && existing != q {
		return nil, invalid("%s exists, but requested was %s", existing.Spec, spec)
	}
	if existing == nil {
		if err := r.table.CheckBookkeeping(queueCost + declarationCost(spec)); err != nil {
			return nil, err
		}
	}
	if isGroup {
		if err := g.findSource(spec); err != nil {
			return nil, err
		}
	}
	return q, q.agreesWith(spec)
}

// lookUpKind is Registry.lookUp for a request that only one kind of queue serves.
func lookUpKind[K kind](m *Member, spec wire.Spec) (k K, err error) {
	q, err := m.registry.lookUp(spec)
	if err != nil {
		return k, err
	}
	k, is := q.kind.(K)
	if !is {
		return k, invalid("%s does not serve this request", spec)
	}
	return k, nil
}

func (r *Registry) add(q *queue) {
	q.Incarnation = uint64(r.storeID)<<32 | uint64(rand.Uint32()|1)
	r.queues[q.Name] = q
}

// issued reports whether an incarnation is one of this store's, and not of a store before it.
func (r *Registry) issued(incarnation uint64) bool { return uint32(incarnation>>32) == r.storeID }

func (r *Registry) remove(q *queue) {
	delete(r.queues, q.Name)
	delete(r.needRoom, q)
	if len(r.queues) == 0 {
		r.largestAccepted, r.largestChunk = 0, 0
	}
	r.table.Record(-q.bookkeeping)
	q.bookkeeping = 0
}

// recountLargestChunk forgets the size of a write that has failed.
func (r *Registry) recountLargestChunk() {
	r.largestChunk = r.largestAccepted
	for _, q := range r.queues {
		for _, w := range q.offers {
			r.largestChunk = max(r.largestChunk, w.size)
		}
	}
}
