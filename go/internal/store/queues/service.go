package queues

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const defaultServiceCapacity = 1024

// service is the policy of a service. A caller offers its inputs, and then takes its answer. A server takes the
// inputs of several calls as one batch, and offers all their outputs as one reply. docs/protocol.md says how the
// requests tell these four apart.
type service struct {
	*queue
	calls    map[iteratorID]*call
	unserved []piece // No server has these yet. They are oldest first.
	serving
	gathering
}

// A call lasts until its caller has taken the answer, or has given up.
type call struct {
	id      iteratorID
	inputs  *chunk // It is nil once the call needs no more serving.
	form    string
	arrived time.Time
	alone   bool // A batch that held it has failed, and it may be the cause.

	unanswered int64 // This many of its rows have no outputs yet.
	outputs    []piece
	failure    error
}

// A piece is some consecutive rows of a call: all of them, unless the call is larger than a batch.
type piece struct {
	*call
	start, count int64
	// The rows lie in this chunk, from this row on. It has the call's inputs, or a reply.
	chunk *chunk
	first int64
	// takesAll says that the chunk is a reply for this call alone, whose tensors need have no rows.
	takesAll bool
}

func newService(q *queue) policy {
	return &service{
		queue: q, calls: map[iteratorID]*call{},
		// A late reply to a service that had this name before must not find its number here.
		serving: serving{
			servers: map[iteratorID]*batch{}, batches: map[int64]*batch{}, lastBatch: rand.Int64N(1 << 62),
		},
	}
}

func rowsOf(c *chunk) int64 { return c.tensors[0].Shape[0] }

// formOf describes a chunk's tensors, but for their number of rows. Only rows of one form can be joined.
func formOf(c *chunk) string {
	var form strings.Builder
	for i, t := range c.tensors {
		fmt.Fprintf(&form, "%q %s %s; ", c.components[i].Name, t.DType, wire.Shape(t.Shape[1:]))
	}
	return strings.TrimSuffix(form.String(), "; ")
}

func (*service) checkShape(wire.Spec, int) error           { return nil }
func (*service) shapesAgree(_, _ wire.Shape) bool          { return true }
func (*service) knownComponents() ([]wire.Component, bool) { return nil, true }
func (*service) fixesComponents() bool                     { return false }
func (*service) writerOf(d *draft) (writer, error)         { return d.member, nil }

// failsWhenStuck is true because a call keeps its inputs until its reply has found room.
func (*service) failsWhenStuck() bool { return true }

func isReply(d *draft) bool { return d.Component == wire.Reply }

func callOf(d *draft) iteratorID { return iteratorID{d.member, d.Producer, 0} }

func (s *service) checkDraft(_ wire.Spec, d *draft) error {
	if err := checkElement(d.spec, d.tensors); err != nil {
		return err
	}
	if isReply(d) {
		return s.checkReply(d)
	}
	return s.checkRows(d)
}

func (s *service) checkRows(d *draft) error {
	for i, t := range d.tensors {
		if len(t.Shape) == 0 || t.Shape[0] != rowsOf(d.chunk) || t.Shape[0] < 1 || t.Shape[0] > wire.MaxIDs {
			return invalid("%s: every tensor needs a first axis of the same 1 to %d rows, and tensor %d has shape %s",
				s.Spec, wire.MaxIDs, i, wire.Shape(t.Shape))
		}
	}
	return nil
}

func (s *service) refuses(d *draft) error {
	switch {
	case isReply(d):
		return s.checkReply(d)
	case s.closed:
		return s.errClosed()
	case s.calls[callOf(d)] != nil:
		return invalid("%s already has call %d of this connection", s.Spec, d.Producer)
	}
	return nil
}

// hasRoom keeps most of the store free of calls, so that their replies fit.
func (s *service) hasRoom(d *draft) bool {
	underWay, capacity := int64(len(s.calls))+s.drafts, s.Capacity
	if capacity == 0 {
		capacity = defaultServiceCapacity
	}
	return isReply(d) || underWay == 0 ||
		underWay < capacity && s.limitedBytes+d.limitedBytes <= s.registry.table.Capacity()/3
}

func (s *service) add(d *draft) {
	d.components = d.spec.Components
	d.updateState()
	if isReply(d) {
		s.addReply(d)
		return
	}
	s.visitOf(d.member)
	d.rows = 1
	c := &call{
		id: callOf(d), inputs: d.chunk, form: formOf(d.chunk), arrived: s.registry.now(), unanswered: rowsOf(d.chunk),
	}
	s.calls[c.id] = c
	s.unserved = append(s.unserved, piece{call: c, count: c.unanswered, chunk: d.chunk})
	s.noteCalls(len(s.calls))
	s.expectServer(c)
}

func isServer(t *taker) bool { return t.Iterator != 0 }

func (s *service) checkTake(t *taker) (wire.Take, error) {
	_, known := s.servers[t.iteratorID()]
	switch {
	case t.Peek || t.iterates():
		return t.Take, invalid("%s has no epochs, and allows no peek", s.Spec)
	case !isServer(t):
	case t.Count < 1 || t.Count > wire.MaxIDs || t.MaxWait < 0:
		return t.Take, invalid("%s: a batch's size must be from 1 to %d, and its wait cannot be negative",
			s.Spec, wire.MaxIDs)
	case !known && len(s.servers) >= perConnectionLimit:
		return t.Take, errTooManyIterators(s.Spec, perConnectionLimit)
	}
	return t.Take, nil
}

func (s *service) begin(t *taker) {
	if isServer(t) {
		s.admitServer(t.iteratorID())
	}
}

func (s *service) abandon(t *taker, _ error) {
	if !isServer(t) {
		s.leave(t.iteratorID())
	}
}

// servesInOrder is false because each caller waits for its own answer, and a reply must not wait behind calls.
func (*service) servesInOrder() bool { return false }

func (s *service) choose(t *taker) ([]*item, reason, error) {
	if isServer(t) {
		return s.chooseBatch(t)
	}
	switch c := s.calls[t.iteratorID()]; {
	case c == nil:
		return nil, answered, wire.Errorf(wire.Unavailable,
			"%s has lost the call: it was cancelled, or the store was restarted", s.Spec)
	case c.failure != nil:
		return nil, answered, c.failure
	case c.unanswered > 0:
		return nil, forAnswer, nil
	default:
		return []*item{{pieces: c.outputs}}, answered, nil
	}
}

// describe lends a chunk only if the reader gets all of it, and nothing else.
func (*service) describe(items []*item) (taken wire.Taken, chunks []*chunk, lendable bool) {
	pieces := items[0].pieces
	if c := pieces[0].chunk; pieces[0].takesAll {
		return wire.Taken{Chunks: []wire.Ref{c.Ref}, Components: c.components}, []*chunk{c}, true
	}
	var runs []wire.Run
	for i, p := range pieces {
		chunks, taken.Chunks = append(chunks, p.chunk), append(taken.Chunks, p.chunk.Ref)
		runs = append(runs, wire.Run{Chunk: uint32(i), First: uint32(p.first), Count: uint32(p.count)})
	}
	for i, t := range chunks[0].tensors {
		name := chunks[0].components[i].Name
		taken.Components = append(taken.Components, wire.Component{Name: name, DType: t.DType, Shape: t.Shape[1:]})
		taken.Runs = append(taken.Runs, runs)
	}
	return taken, chunks, len(pieces) == 1 && pieces[0].count == rowsOf(chunks[0])
}

func (s *service) remove(t *taker, items []*item) {
	if isServer(t) {
		s.startBatch(t, items[0].pieces)
	} else {
		s.leave(t.iteratorID())
	}
}

// restore does nothing for a caller, who has given up.
func (s *service) restore(t *taker, _ []*item) {
	if b := s.batches[t.Epoch]; b != nil && isServer(t) {
		s.endBatch(b)
		s.waitAgain(b.pieces)
	}
}

func (s *service) leave(id iteratorID) {
	if c := s.calls[id]; c != nil {
		s.fail(c, nil)
		delete(s.calls, id)
	}
	s.dismissServer(id)
}

// fail frees all of a call's memory, and leaves its caller this error.
func (s *service) fail(c *call, err error) {
	if c.inputs != nil {
		s.unserved = slices.DeleteFunc(s.unserved, func(p piece) bool { return p.call == c })
		c.inputs.releaseRow()
	}
	for _, p := range c.outputs {
		p.chunk.releaseRow()
	}
	c.inputs, c.outputs, c.failure = nil, nil, err
}

func (s *service) failWaiting(err error) {
	for _, p := range slices.Clone(s.unserved) {
		s.fail(p.call, err)
	}
}

func (s *service) errTooFew(_, _ int64) error {
	return wire.Errorf(wire.OutOfRange, "%s is closed", s.Spec)
}

func (s *service) sizes() (ready, incomplete int) {
	return len(s.unserved), max(len(s.calls)-len(s.unserved), 0)
}

func (s *service) explain() string {
	if len(s.servers) == 0 {
		return "it has no server"
	}
	return fmt.Sprintf("%d calls are waiting for a server", len(s.unserved))
}

func (s *service) clear() {
	s.failWaiting(wire.Errorf(wire.Cancelled, "%s has dropped its waiting calls", s.Spec))
}

func (*service) checkClose(bool) error { return nil }

func (s *service) cancel() {
	s.unserved = nil
	for _, c := range s.calls {
		s.fail(c, s.errClosed())
	}
}

func (s *service) forget(m *Member) {
	for id := range s.calls {
		if id.member == m {
			s.leave(id)
		}
	}
	s.forgetServersOf(m)
}
