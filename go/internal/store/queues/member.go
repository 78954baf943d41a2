package queues

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// A Member is one connection's part in the queues.
//
// A method with a done function calls it once, at once or later, unless the member is closed
// first. It returns nil if that has happened.
type Member struct {
	registry  *Registry
	session   *objects.Session
	waits     map[*wait]*queue
	owned     map[*queue]struct{}
	producers map[*producer]struct{}
	drafts    map[objects.Handle]*draft

	// What a client that has stopped waiting may still refuse, until it releases that handle.
	undos  map[uint32]func()
	undoOf map[objects.Handle][]uint32
}

// NewMember starts a membership, which must be closed before its session.
func (r *Registry) NewMember(session *objects.Session) *Member {
	return &Member{
		registry: r, session: session,
		waits: map[*wait]*queue{}, owned: map[*queue]struct{}{}, producers: map[*producer]struct{}{},
		drafts: map[objects.Handle]*draft{}, undos: map[uint32]func(){}, undoOf: map[objects.Handle][]uint32{},
	}
}

// Close drops the member's waits, drafts and private queues, and fails its unfinished producers.
func (m *Member) Close() {
	var touched []*queue
	for w, q := range m.waits {
		w.end()
		touched = append(touched, q)
	}
	for _, d := range m.drafts {
		d.discard()
	}
	for p := range m.producers {
		p.finish(fmt.Sprintf("its producer in process %d died or disconnected before it finished", m.session.PID))
	}
	for q := range m.owned {
		q.delete()
	}
	for _, q := range touched {
		q.advance()
	}
}

// Released must follow each release by the session.
func (m *Member) Released(handle objects.Handle) {
	if m.session.Holds(handle) {
		return
	}
	m.forgetUndos(handle)
	m.Abort(handle)
}

// Undo takes back the answer to a take or an offer, which the client will never read.
func (m *Member) Undo(request uint32) {
	if undo := m.undos[request]; undo != nil {
		delete(m.undos, request)
		undo()
	}
}

func (m *Member) allowUndo(request uint32, handle objects.Handle, undo func()) {
	m.undos[request], m.undoOf[handle] = undo, append(m.undoOf[handle], request)
}

func (m *Member) forgetUndos(handle objects.Handle) {
	for _, request := range m.undoOf[handle] {
		delete(m.undos, request)
	}
	delete(m.undoOf, handle)
}

func (m *Member) release(handle objects.Handle) {
	m.session.Release(handle, 1)
	m.Released(handle)
}

// Open creates the queue if need be, and passes its spec to done. With complete set, it first
// waits until the components are known, and gives those of no declared rank their elements'.
func (m *Member) Open(spec Spec, complete bool, done func(Spec, error)) Cancel {
	fail := func(err error) { done(Spec{}, err) }
	q, err := m.find(spec)
	if err != nil {
		fail(err)
		return nil
	}
	return q.await(m, &q.others, func() string {
		known, ok := q.Spec, true
		if complete {
			known.Components, ok = q.knownComponents()
		}
		switch {
		case ok:
			done(known, nil)
		case q.closed || q.failure != nil:
			fail(q.errDrained())
		default:
			return "its first element"
		}
		return ""
	}, fail)
}

// An Action is a request that moves no data.
type Action uint8

// The native protocol carries these numbers.
const (
	Size Action = iota // Answers the ready and the incomplete items.
	Clear
	Close
	CloseAndCancel
	Delete
	Join // Answers the new producer's number.
	EndEpoch
	Finish // With a text, the producer has failed.
)

// Control carries out an action, for a producer or for 0.
func (m *Member) Control(spec Spec, action Action, number uint64, text string, done func(a, b int64, err error)) Cancel {
	q, err := m.find(spec)
	var a, b int64
	switch {
	case err != nil:
	case action == Size:
		a, b = int64(len(q.ready)), int64(len(q.incomplete))
	case action == Clear:
		q.dropReady()
	case action == Close || action == CloseAndCancel:
		err = q.close(action == CloseAndCancel)
	case action == Delete:
		q.delete()
	case action == Join:
		a, err = q.join(m)
	case action == EndEpoch:
		return q.endEpoch(m, number, func(err error) { done(0, 0, err) })
	case action == Finish:
		err = q.finishProducer(number, text)
	default:
		err = status.Errorf(status.Unimplemented, "this store does not know action %d", action)
	}
	done(a, b, err)
	if q != nil {
		q.advance()
	}
	return nil
}

func (q *queue) close(cancel bool) error {
	if q.Kind == Barrier && q.closed && (q.cancelled || !cancel) {
		return status.Errorf(status.Cancelled, "%s is already closed.", q.Spec)
	}
	q.closed = true
	if cancel {
		q.cancelled = true
		q.dropIncomplete()
	}
	return nil
}
