package queues

import (
	"fmt"
	"math/rand/v2"

	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// epochs is a queue's producers, and how far they and its readers have got.
type epochs struct {
	active   map[uint64]*producer
	finished int64
	failure  error
	failedIn int64 // The epoch of the failure.

	// The writers that have ended the epoch: producers, and members that have none.
	ended                 map[any]bool
	writeEpoch, readEpoch int64
}

type producer struct {
	queue  *queue
	member *Member
	number uint64
}

func (q *queue) join(m *Member) (int64, error) {
	switch {
	case q.closed:
		return 0, q.errClosed()
	case q.Producers != 0 && q.finished+int64(len(q.active)) >= q.Producers:
		return 0, status.Errorf(status.FailedPrecondition, "%s already has all its %d producers", q.Spec, q.Producers)
	case len(m.producers) >= maxWaits:
		return 0, status.Errorf(status.ResourceExhausted, "one connection may have at most %d producers", maxWaits)
	case q.active == nil:
		q.active = map[uint64]*producer{}
	}
	p := &producer{q, m, rand.Uint64()>>1 | 1}
	q.active[p.number], m.producers[p] = p, struct{}{}
	return int64(p.number), nil
}

func (q *queue) producer(number uint64) (*producer, error) {
	if p := q.active[number]; p != nil {
		return p, nil
	}
	return nil, status.Errorf(status.FailedPrecondition, "%s has no such producer: it has finished", q.Spec)
}

// writer returns who a request speaks for. Without a number, that is the member's only producer,
// or else the member.
func (q *queue) writer(m *Member, number uint64) (any, error) {
	if number != 0 {
		return q.producer(number)
	}
	var only any = m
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

func (q *queue) finishProducer(number uint64, failure string) error {
	p, err := q.producer(number)
	if err != nil {
		return err
	}
	if failure != "" {
		failure = fmt.Sprintf("its producer in process %d failed: %.*s", p.member.session.PID, maxNameSize, failure)
	}
	p.finish(failure)
	return nil
}

func (p *producer) finish(failure string) {
	q := p.queue
	delete(p.member.producers, p)
	delete(q.active, p.number)
	if failure != "" && q.failure == nil {
		q.failure, q.failedIn = status.Errorf(status.Aborted, "%s: %s", q.Spec, failure), q.writeEpoch
		if q.ended[p] { // Its part of this epoch is whole.
			q.failedIn++
		}
	}
	// It stays in ended, so that the epoch still ends, but is now counted as finished.
	if q.ended[p] {
		q.ended[p] = false
	}
	q.finished++
	q.advance()
}

const awaitsEpoch = "the other producers to end the epoch"

func (q *queue) endEpoch(m *Member, number uint64, done func(error)) Cancel {
	writer, err := q.writer(m, number)
	if err != nil {
		done(err)
		return nil
	}
	return q.await(m, &q.others, func() string {
		switch {
		case q.closed:
			done(q.errClosed())
		case q.ended[writer]:
			return awaitsEpoch
		default:
			if q.ended == nil {
				q.ended = map[any]bool{}
			}
			q.ended[writer] = true
			done(nil)
		}
		return ""
	}, done)
}

// settleEpochs ends the epoch once every writer has ended it or finished, and closes the queue
// after its last producer.
func (q *queue) settleEpochs() {
	if q.Producers != 0 && q.finished >= q.Producers {
		q.closed = true
	}
	if len(q.ended) == 0 {
		return
	}
	done := q.finished
	for _, counts := range q.ended {
		if counts {
			done++
		}
	}
	for _, p := range q.active {
		if !q.ended[p] {
			return
		}
	}
	if done >= q.Producers {
		q.ended = nil
		q.writeEpoch++
	}
}

// failed reports whether no more can be expected, of an epoch or of any, because a producer failed.
func (q *queue) failed(epoch int64) bool {
	return q.failure != nil && (epoch == AnyEpoch || epoch >= q.failedIn)
}

func (q *queue) errClosed() error { return status.Errorf(status.Cancelled, "%s is closed.", q.Spec) }

func (q *queue) errDrained() error {
	if q.failure != nil {
		return q.failure
	}
	return status.Errorf(status.OutOfRange, "%s is closed and has insufficient elements", q.Spec)
}
