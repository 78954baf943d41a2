package queues

import (
	"cmp"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A reason is what a request waits for. Reports and errors show it.
type reason string

const (
	answered          reason = ""
	forElements       reason = "elements"
	forFirstElement   reason = "its first element"
	forEarlierReaders reason = "earlier readers"
	forProducers      reason = "the other producers to end the epoch"
	forReader         reason = "a reader to make room"
	forStoreRoom      reason = "room in the store"
	forVersion        reason = "a newer version"
	forBatch          reason = "a batch"
	forPasses         reason = "a pass to attend to"
	forCalls          reason = "calls"
	forAnswer         reason = "an answer"
)

// waiting is a queue's requests that have no answer yet.
type waiting struct {
	offers []*wait
	takes  []*wait
	others []*wait
	// watches wait for news of the queue. They hold up no one, and may wait for ever with no notice.
	watches []*wait

	advancing, changed bool
	// releasesSeen says that the store has handled every release that was sent before these requests.
	releasesSeen bool
}

// A wait is a request that has no answer yet.
type wait struct {
	member           *Member
	request          uint32
	list             *[]*wait
	try              func() reason // It answers the request if it can.
	fail             func(error)
	taker            *taker // It is set if the request is a take.
	size             int64  // An offer's object has this many bytes.
	carries          int64  // The request keeps this many bytes of heap, beside waitCost.
	reason           reason
	ticks            int
	chunksGoneBefore int64 // It is the queue's chunksGone when the request came.
	over             bool
}

// A Cancel ends a request with an error, if it still waits.
type Cancel = func()

// checkWaitLimit fails if the member may not have another wait, which carries this many bytes.
func (m *Member) checkWaitLimit(carries int64) error {
	if len(m.waits) >= perConnectionLimit {
		return wire.Errorf(wire.ResourceExhausted, "one connection may have at most %d waits", perConnectionLimit)
	}
	return m.registry.table.CheckClaim(waitCost + carries)
}

func (q *queue) await(w *wait) Cancel {
	w.reason = cmp.Or(w.reason, forEarlierReaders) // It keeps this reason until it is first tried.
	w.chunksGoneBefore = q.chunksGone
	*w.list, w.member.waits[w] = append(*w.list, w), q
	q.registry.table.Claim(waitCost + w.carries)
	if q.advance(); w.over {
		return nil
	}
	q.registry.scheduleTick()
	return func() {
		if !w.over {
			w.end()
			w.fail(wire.Errorf(wire.WaitEnded, "%s: gave up waiting for %s", q.Spec, q.explain(w.reason)))
			q.advance()
		}
	}
}

func (w *wait) end() {
	if w.over {
		return
	}
	w.over = true
	delete(w.member.waits, w)
	if i := slices.Index(*w.list, w); i >= 0 {
		*w.list = slices.Delete(*w.list, i, i+1)
	}
	r := w.member.registry
	r.table.Claim(-waitCost - w.carries)
	if w.size > r.largestAccepted {
		r.recountLargestChunk()
	}
}

// advance answers every request that can be answered. It must follow each change to the queue.
// An answer may change the queue again, so a call from within one only asks for another round.
func (q *queue) advance() {
	if q.changed = true; q.advancing || q.busy {
		return
	}
	q.advancing = true
	for q.changed && !q.busy {
		q.changed = false
		q.followLane()
		q.followProducers()
		q.tryAll(&q.others, false)
		q.tryAll(&q.takes, q.servesInOrder)
		q.tryAll(&q.offers, q.servesInOrder)
		q.tryAll(&q.watches, false)
		q.askForNudge()
		if q.afterChange != nil {
			q.afterChange()
		}
	}
	q.advancing = false
	q.timeWaits()
	if q.failsWhenStuck && !q.releasesSeen { // What a take could free may have changed.
		q.registry.retrySoon()
	}
}

func (q *queue) tryAll(list *[]*wait, inOrder bool) {
	for i := 0; i < len(*list) && !q.busy; {
		w := (*list)[i]
		if q.deleted {
			w.fail(errDeleted(q.Spec))
		} else if w.reason = w.try(); w.reason != answered {
			if inOrder && q.holdsUpOthers(w) {
				return
			}
			i++
			continue
		}
		w.end()
		q.changed = true
	}
}

// holdsUpOthers reports whether the requests after w must wait their turn.
func (q *queue) holdsUpOthers(w *wait) bool {
	switch w.reason {
	case forProducers: // A writer that has ended its epoch must not hold up those that it waits for.
		return false
	case forReader, forStoreRoom:
		// As in TensorFlow, a small write may use room that a large one cannot. But room that has been made since
		// the large one came is kept for it, or it could wait for ever.
		return q.chunksGone != w.chunksGoneBefore
	}
	return true
}
