package queues

import (
	"fmt"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// replacementGrace is how long a reader that has had a producer's failure waits for a replacement. It then fails again,
// because it would otherwise wait for ever.
const replacementGrace = 30 * time.Second

// failing is what a queue knows of its producers' failures. Readers are warned of each at once. A reader also gets it
// as an error, once, if it has nothing more to expect, or comes to the end of an epoch that lacks that producer's part.
type failing struct {
	failure  error // It is that of the latest producer to fail.
	failures int
	// vacancies is how many producers have failed, and have not been replaced.
	vacancies    int64
	hasProducers bool
	// The epochs from failedEpoch on lack a producer's part. Once there is no vacancy, that ends before mendedEpoch.
	failedEpoch, mendedEpoch int64
	// damage is set if elements may have been lost. Every reader gets it after what is left.
	damage error
}

func (q *queue) noteFailure(p *producer, how string) {
	text := fmt.Sprintf("%s: its producer in process %d %s", q.Spec, p.member.session.PID, how)
	q.warnReaders(text + ". The rest of its elements will not come. The other producers go on, and a new one can join.")
	if q.vacancies == 0 {
		if q.failedEpoch = q.writeEpoch; q.ended[p] { // Its part of this epoch is whole.
			q.failedEpoch++
		}
	}
	q.failure, q.failures, q.vacancies = wire.Errorf(wire.Aborted, "%s", text), q.failures+1, q.vacancies+1
}

func (q *queue) noteReplacement() {
	if q.vacancies > 0 {
		q.vacancies, q.mendedEpoch = q.vacancies-1, q.writeEpoch
	}
}

// isDeserted reports whether nothing more will be written unless a failed producer is replaced.
func (f *failing) isDeserted() bool { return f.damage != nil || f.vacancies > 0 && !f.hasProducers }

// hasFailed reports whether a take that has run out of items gets a failure. With isOver, nothing more can come for it.
func (t *taker) hasFailed(isOver bool) bool {
	f := &t.queue.failing
	if f.damage != nil || t.heardFailures == f.failures {
		return f.damage != nil
	}
	lacksAPart := f.vacancies > 0
	if t.iterates() {
		lacksAPart = t.Epoch >= f.failedEpoch && (lacksAPart || t.Epoch < f.mendedEpoch)
	}
	return lacksAPart && (isOver || f.isDeserted())
}

// hearFailure returns the error of a take for which hasFailed is true.
func (t *taker) hearFailure() error {
	q := t.queue
	if q.damage != nil {
		return q.damage
	}
	v := q.visitOf(t.member)
	if v.heardFailures == nil || len(v.heardFailures) >= perConnectionLimit {
		v.heardFailures = map[uint64]int{}
	}
	v.heardFailures[t.Reader], v.toldWarnings = q.failures, q.warnings
	return q.failure
}

// recallFailures tells a new take which failures its reader has had. So the takes that wait together all get the next.
func (t *taker) recallFailures() {
	q := t.queue
	if v := q.visits[t.member]; v != nil {
		t.heardFailures = v.heardFailures[t.Reader]
	}
	if q.isDeserted() && t.heardFailures == q.failures {
		q.registry.scheduler.After(replacementGrace, func() {
			if q.isDeserted() {
				t.heardFailures = 0
				q.advance()
			}
		})
	}
}
