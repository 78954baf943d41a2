package queues

import (
	"cmp"
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Open creates the queue if need be, and passes done its declaration. It may first wait until the components and their
// shapes are known.
func (m *Member) Open(request uint32, r wire.OpenRequest, done func(wire.OpenReply, error)) Cancel {
	fail := func(err error) { done(wire.OpenReply{}, err) }
	q, err := m.registry.lookUp(r.Spec)
	if err = cmp.Or(err, m.checkWaitLimit(0)); err != nil {
		fail(err)
		return nil
	}
	m.enter(q, r.Spec, r)
	if g, isGroup := q.kind.(*group); isGroup {
		g.noteOpened(m)
	}
	try := func() reason {
		declared, known := q.Spec, true
		if r.WaitForComponents {
			declared.Components, known = q.knownComponents()
		}
		switch {
		case known:
			done(wire.OpenReply{Spec: declared}, nil)
		case q.isDeserted() || q.closed && q.vacancies > 0:
			fail(cmp.Or(q.damage, q.failure))
		case q.closed:
			fail(q.errTooFew(1, "current", 0))
		default:
			return forFirstElement
		}
		return answered
	}
	return q.await(&wait{member: m, request: request, list: &q.others, try: try, fail: fail})
}

// Control carries out an action.
func (m *Member) Control(request uint32, c wire.ControlRequest, done func(wire.ControlReply, error)) Cancel {
	var reply wire.ControlReply
	fail := func(err error) { done(reply, err) }
	q, err := m.registry.lookUp(c.Spec)
	var w writer
	if err == nil {
		w, err = m.checkControl(q, c)
	}
	if err != nil {
		fail(err)
		return nil
	}
	m.enter(q, c.Spec, c)
	switch c.Action {
	case wire.ActionSize:
		now := q.status()
		reply.Ready, reply.Incomplete = int64(now.ready), int64(now.incomplete)
	case wire.ActionClear:
		q.kind.drop(readyItems)
	case wire.ActionClose, wire.ActionCloseAndCancel:
		q.close(c.Action == wire.ActionCloseAndCancel)
	case wire.ActionDelete:
		q.delete()
	case wire.ActionJoin:
		reply.Producer = q.join(m).number
	case wire.ActionFinish:
		w.(*producer).finish(describeFailure(c.Failure))
	case wire.ActionEndEpoch:
		try := func() reason { return q.tryEndEpoch(w, fail) }
		return q.await(&wait{member: m, request: request, list: &q.others, try: try, fail: fail})
	}
	q.inTurn(0, func() { done(reply, nil) }) // The memory of what was dropped must be free first.
	q.advance()
	return nil
}

// checkControl returns the error of an action, or else the writer that it speaks for, if it needs one.
func (m *Member) checkControl(q *queue, c wire.ControlRequest) (writer, error) {
	switch c.Action {
	case wire.ActionSize, wire.ActionClear, wire.ActionDelete:
		return nil, nil
	case wire.ActionClose, wire.ActionCloseAndCancel:
		return nil, q.checkClose(c.Action == wire.ActionCloseAndCancel)
	case wire.ActionJoin:
		return nil, q.checkJoin(m, q.merged(c.Spec))
	case wire.ActionFinish:
		return q.findProducer(c.Producer)
	case wire.ActionEndEpoch:
		w, err := q.findWriter(m, c.Producer)
		return w, cmp.Or(err, m.checkWaitLimit(0))
	case wire.ActionCheckOpen:
		if q.closed {
			return nil, q.errClosed()
		}
		return q.findWriter(m, c.Producer)
	}
	return nil, wire.Errorf(wire.Unimplemented, "this store does not know action %d", c.Action)
}

func describeFailure(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf("failed: %.*s", wire.MaxNameSize, text)
}

func (q *queue) tryEndEpoch(w writer, done func(error)) reason {
	switch {
	case q.closed:
		done(q.errClosed())
	case q.ended[w]:
		return forProducers
	default:
		q.endEpoch(w)
		done(nil)
	}
	return answered
}
