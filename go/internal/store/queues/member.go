package queues

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// perConnectionLimit bounds the memory that one connection's waits, producers and iterators take.
const perConnectionLimit = 1 << 14

// A Member is one connection's part in the queues.
//
// A method with a done function calls it once, at once or later. If the member is closed first, it may not call it at
// all. Such a method returns a nil Cancel if the request no longer waits.
type Member struct {
	// LaneLimit is the most lanes that the client takes part in at once.
	LaneLimit int

	notify    func(request uint32, text string)
	registry  *Registry
	session   *objects.Session
	waits     map[*wait]*queue
	owned     map[*queue]struct{}
	visited   map[*queue]struct{}
	producers map[*producer]struct{}
	drafts    map[wire.Handle]*draft

	lanes map[*lane]int // It counts the grants that the client has not given back.
	// takenSlots has the elements that the client took from lanes that have closed since, while it holds them.
	takenSlots map[wire.Handle]*chunk

	// A client may still refuse the answer to a take or an offer, until it releases that answer's
	// handle. undos has how to take each answer back, by request number.
	undos            map[uint32]undo
	requestsByHandle map[wire.Handle][]uint32
}

type undo struct {
	handle wire.Handle
	run    func()
}

// NewMember returns the member for a connection's session. It must be closed before the session. notify passes a
// warning to the client, about a request that has no answer yet.
func (r *Registry) NewMember(session *objects.Session, notify func(request uint32, text string)) *Member {
	return &Member{
		registry: r, session: session, notify: notify,
		waits: map[*wait]*queue{}, owned: map[*queue]struct{}{}, visited: map[*queue]struct{}{},
		producers: map[*producer]struct{}{}, drafts: map[wire.Handle]*draft{},
		lanes: map[*lane]int{}, takenSlots: map[wire.Handle]*chunk{},
		undos: map[uint32]undo{}, requestsByHandle: map[wire.Handle][]uint32{},
	}
}

// Close drops the member's waits, drafts, iterators and private queues, and fails its producers.
func (m *Member) Close() {
	var changed []*queue
	for w, q := range m.waits {
		w.end()
		changed = append(changed, q)
	}
	m.leaveLanes()
	for q := range m.visited {
		q.gate(connectionEnd{})
		q.inTurn(0, func() {
			delete(q.visits, m)
			if tracker, is := q.kind.(readerTracker); is {
				tracker.forget(m)
			}
		})
		changed = append(changed, q)
	}
	for _, d := range m.drafts {
		d.discard()
	}
	for p := range m.producers {
		p.queue.inTurn(0, func() {
			if _, active := m.producers[p]; active {
				p.queue.gate(connectionEnd{})
				p.finish("died or disconnected before it finished")
			}
		})
	}
	for q := range m.owned {
		q.inTurn(0, func() {
			if !q.deleted {
				q.gate(connectionEnd{})
				q.delete()
			}
		})
	}
	for _, q := range changed {
		q.advance()
	}
}

// Released must follow each release of a handle by the member's session.
func (m *Member) Released(handle wire.Handle) {
	if m.session.Holds(handle) {
		return
	}
	delete(m.takenSlots, handle)
	m.forgetUndos(handle)
	m.Abort(handle)
}

// Undo takes back the answer to the take or offer with this number, which the client will not use.
func (m *Member) Undo(request uint32) {
	if u, found := m.undos[request]; found {
		m.ForgetRequest(request)
		u.run()
	}
}

// ForgetRequest must come before each request. Numbers wrap around, so an earlier request may have had the same.
func (m *Member) ForgetRequest(request uint32) {
	if u, found := m.undos[request]; found {
		delete(m.undos, request)
		isThis := func(other uint32) bool { return other == request }
		m.requestsByHandle[u.handle] = slices.DeleteFunc(m.requestsByHandle[u.handle], isThis)
	}
}

func (m *Member) allowUndo(request uint32, handle wire.Handle, run func()) {
	m.undos[request] = undo{handle, run}
	m.requestsByHandle[handle] = append(m.requestsByHandle[handle], request)
}

// forgetOldPeeks bounds the undos of an element that a client keeps a view of, and peeks at again and again. A client
// refuses an answer at once if at all, and a peek that cannot be undone only leaves a hold.
func (m *Member) forgetOldPeeks(handle wire.Handle) {
	const kept = 256
	if requests := m.requestsByHandle[handle]; len(requests) > kept {
		delete(m.undos, requests[0])
		m.requestsByHandle[handle] = requests[1:]
	}
}

func (m *Member) forgetUndos(handle wire.Handle) {
	for _, request := range m.requestsByHandle[handle] {
		delete(m.undos, request)
	}
	delete(m.requestsByHandle, handle)
}

func (m *Member) release(handle wire.Handle) {
	m.session.Release(handle, 1)
	m.Released(handle)
}
