package queues

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// These stand for the events that reach the gate with no request of their own.
type (
	committed     struct{} // A draft has just been added to the queue.
	connectionEnd struct{}
)

// gate closes the queue's lane, unless the lane can stay open across a request. Every request passes it before it
// changes the queue. One that is not listed here closes the lane, which is always safe.
//
// It reports whether it has answered a take or a write, by sending its client to the lane.
func (q *queue) gate(request any) (redirected bool) {
	l, staysOpen := q.lane, false
	if l == nil {
		return false
	}
	switch r := request.(type) {
	case *taker:
		redirected = l.redirectTake(r)
	case *draft:
		redirected, staysOpen = l.redirect(r)
	case committed:
		staysOpen = l.rules.feed(l)
	case *wire.Spec:
		merged := q.merged(*r)
		staysOpen = merged.Capacity == q.Capacity && merged.MemoryLimit == q.MemoryLimit &&
			merged.Producers == q.Producers
	case wire.OpenRequest:
		_, known := q.knownComponents()
		staysOpen = known || !r.WaitForComponents
	case wire.ControlRequest:
		staysOpen = r.Action == wire.ActionSize || r.Action == wire.ActionCheckOpen
	case iteratorID: // This reader has left.
		staysOpen = l.seatOfReader(r) < 0
	case wire.PlanRequest:
		staysOpen = !q.kind.(*sequence).hasCrew(r.Pass)
	case wire.LeaseRequest:
		staysOpen = !r.GiveBack
	case wire.ProgressRequest, wire.RemarkRequest, wire.SuperviseRequest:
		staysOpen = true
	}
	if !redirected && !staysOpen {
		l.close()
	}
	return redirected
}

// enter declares a request's spec and passes the gate. It follows the checks of the request, which can no longer fail.
func (m *Member) enter(q *queue, spec wire.Spec, request any) (redirected bool) {
	m.declare(q, spec)
	return q.gate(request)
}

// placesPromised counts the elements that use the queue's capacity, but that its kind does not have now.
func (q *queue) placesPromised() int64 {
	if q.lane == nil {
		return q.drafts
	}
	return q.drafts + q.lane.pushed - q.lane.head
}

// mayWaitUnseen reports whether a reader may be waiting with no take in the store.
func (q *queue) mayWaitUnseen(id iteratorID) bool { return q.lane != nil && q.lane.readerID == id }

// laneRulesOf returns nil if a kind of queue has no lanes.
func laneRulesOf(k kind) laneRules {
	switch k := k.(type) {
	case *area:
		return areaLanes{k}
	case *sequence:
		return sequenceLanes{k}
	}
	return nil
}
