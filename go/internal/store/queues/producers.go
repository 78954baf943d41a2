package queues

import (
	"math/rand/v2"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// writing is a queue's producers, and how far they have got.
type writing struct {
	active          map[uint64]*producer // They are keyed by their numbers.
	joins, finished int64

	writeEpoch int64
	// ended has the writers that have ended the write epoch, and have not finished since.
	ended map[writer]bool
	// epochEnding says that some writer has ended the write epoch.
	epochEnding bool

	failing
}

// A writer is a *producer, or else a *Member that writes without having joined.
type writer any

// A producer is a writer that has joined a queue. Epochs wait for it, and its death is reported.
type producer struct {
	queue   *queue
	member  *Member
	number  uint64
	order   int64 // This many producers joined before it.
	written int64
	lag     stopwatch // It runs while other writers are ahead of this one.
}

func (q *queue) checkJoin(m *Member, declared wire.Spec) error {
	switch {
	case q.closed:
		return q.errClosed()
	case declared.Producers != 0 && q.joined() >= declared.Producers:
		return wire.Errorf(wire.FailedPrecondition, "%s already has all its %d producers", q.Spec, declared.Producers)
	case len(m.producers) >= perConnectionLimit:
		return wire.Errorf(wire.ResourceExhausted, "one connection may have at most %d producers", perConnectionLimit)
	}
	return nil
}

func (q *queue) joined() int64 { return q.finished + int64(len(q.active)) }

func (q *queue) join(m *Member) *producer {
	if q.active == nil {
		q.active = map[uint64]*producer{}
	}
	// The number is never 0, and fits TensorFlow's int64.
	p := &producer{queue: q, member: m, number: rand.Uint64()>>1 | 1, order: q.joins}
	q.joins, q.hasProducers = q.joins+1, true
	q.noteReplacement()
	q.active[p.number], m.producers[p] = p, struct{}{}
	return p
}

func (q *queue) findProducer(number uint64) (*producer, error) {
	if p := q.active[number]; p != nil {
		return p, nil
	}
	return nil, wire.Errorf(wire.FailedPrecondition,
		"%s has no such producer: it has finished, or the queue was deleted or its store restarted", q.Spec)
}

// findWriter returns who a request speaks for. Without a number, that is the member's only producer,
// or else the member.
func (q *queue) findWriter(m *Member, number uint64) (writer, error) {
	if number != 0 {
		return q.findProducer(number)
	}
	var only writer = m
	for p := range m.producers {
		if p.queue == q {
			if only != m {
				return m, nil
			}
			only = p
		}
	}
	return only, nil
}

// writerOf returns who a write counts for when an epoch ends.
func (q *queue) writerOf(d *draft) (writer, error) {
	switch to := d.To.(type) {
	case wire.ToArea:
		return q.findWriter(d.member, to.Producer)
	case wire.ToBarrier:
		return q.findWriter(d.member, to.Producer)
	}
	return d.member, nil
}

// finish ends the producer. It has failed unless how is empty.
func (p *producer) finish(how string) {
	q := p.queue
	if how != "" {
		q.noteFailure(p, how)
	} else {
		q.finished++
	}
	delete(p.member.producers, p)
	delete(q.active, p.number)
	delete(q.ended, p)
	q.hasProducers = len(q.active) > 0
	q.advance()
}

// endEpoch records that w has written its part of the epoch. It must not have done so yet.
func (q *queue) endEpoch(w writer) {
	if q.ended == nil {
		q.ended = map[writer]bool{}
	}
	q.ended[w], q.epochEnding = true, true
}

// followProducers closes the queue after its last producer, and starts the next epoch once every
// writer has ended this one, finished or failed.
func (q *queue) followProducers() {
	if q.Producers != 0 && q.finished >= q.Producers {
		q.closed = true
	}
	if !q.epochEnding || q.finished+q.vacancies+int64(len(q.ended)) < q.Producers {
		return
	}
	for _, p := range q.active {
		if !q.ended[p] {
			return
		}
	}
	q.ended, q.epochEnding = nil, false
	q.writeEpoch++
}
