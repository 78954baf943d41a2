package queues

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// maxWaits bounds the memory that one connection's waits take.
const maxWaits = 1 << 14

// A wait is a request that has no answer yet.
type wait struct {
	member *Member
	list   *[]*wait
	// try answers the request and returns "", or says what it waits for.
	try    func() (reason string)
	fail   func(error)
	reason string
	over   bool
}

// A Cancel ends a request with an error, if it still waits.
type Cancel func()

func (q *queue) await(m *Member, list *[]*wait, try func() string, fail func(error)) Cancel {
	if len(m.waits) >= maxWaits {
		fail(status.Errorf(status.ResourceExhausted, "one connection may have at most %d waits", maxWaits))
		return nil
	}
	w := &wait{member: m, list: list, try: try, fail: fail, reason: "earlier readers"}
	*list, m.waits[w] = append(*list, w), q
	if q.advance(); w.over {
		return nil
	}
	return func() {
		if !w.over {
			w.end()
			fail(status.Errorf(status.WaitEnded, "%s: gave up waiting for %s", q.Spec, w.reason))
			q.advance()
		}
	}
}

func (w *wait) end() {
	w.over = true
	delete(w.member.waits, w)
	if i := slices.Index(*w.list, w); i >= 0 {
		*w.list = slices.Delete(*w.list, i, i+1)
	}
}

// advance answers every request that can be answered. It follows each change to the queue.
func (q *queue) advance() {
	if q.again = true; q.advancing {
		return
	}
	q.advancing = true
	for q.again {
		q.again = false
		q.settleEpochs()
		q.tryAll(&q.others, false)
		q.tryAll(&q.takers, true)
		q.tryAll(&q.offers, false) // A small one may overtake a large one, as in TensorFlow.
	}
	q.advancing = false
	q.writers.setWaiting(len(q.offers) > 0)
	q.readers.setWaiting(len(q.takers) > 0)
	if q.Kind == Barrier && !q.settled { // What a take could free may have changed.
		q.registry.retrySoon()
	}
}

func (q *queue) tryAll(list *[]*wait, inOrder bool) {
	for i := 0; i < len(*list); {
		w := (*list)[i]
		if q.deleted {
			w.fail(errDeleted(q.Spec))
		} else if w.reason = w.try(); w.reason != "" {
			if inOrder {
				return
			}
			i++
			continue
		}
		w.end()
		q.again = true
	}
}
