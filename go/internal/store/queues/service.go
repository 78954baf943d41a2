package queues

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const defaultServiceCapacity = 1024

// service gathers calls into batches. A caller offers its inputs, and then takes its answer. A server takes the inputs
// of several calls as one batch, and offers all their outputs as one reply.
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

func setUpService(q *queue) {
	q.traits = traits{failsWhenStuck: true} // A call keeps its inputs until its reply has found room.
	q.kind = &service{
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

// admit keeps most of the store free of calls, so that their replies fit.
func (s *service) admit(d *draft) (hasRoom bool, err error) {
	if err := checkElement(d.spec, d.tensors); err != nil {
		return false, err
	}
	if reply, isReply := d.To.(wire.ToCallers); isReply {
		return true, s.checkReply(reply.Batch, d)
	}
	call, err := as[wire.ToServers](s.queue, d.To)
	switch err = cmp.Or(err, s.checkRows(d)); {
	case err != nil:
		return false, err
	case s.closed:
		return false, s.errClosed()
	case s.calls[d.member.idOf(wire.Answer(call))] != nil:
		return false, invalid("%s already has call %d of this connection", s.Spec, call.Ticket)
	}
	underWay := int64(len(s.calls)) + s.drafts
	fits := underWay < cmp.Or(s.Capacity, defaultServiceCapacity) &&
		s.limitedBytes+d.limitedBytes <= s.registry.table.Capacity()/3
	return underWay == 0 || fits, nil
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

func (s *service) add(d *draft) {
	d.updateState()
	if reply, isReply := d.To.(wire.ToCallers); isReply {
		s.addReply(s.batches[reply.Batch], d)
		return
	}
	s.visitOf(d.member)
	d.rows = 1
	c := &call{
		id: d.member.idOf(wire.Answer(d.To.(wire.ToServers))), inputs: d.chunk, form: formOf(d.chunk),
		arrived: s.registry.now(), unanswered: rowsOf(d.chunk),
	}
	s.calls[c.id] = c
	s.unserved = append(s.unserved, piece{call: c, count: c.unanswered, chunk: d.chunk})
	s.noteCalls(len(s.calls))
	s.expectServer(c)
}

func isServer(t *taker) bool { _, is := t.what.(wire.Calls); return is }

func (s *service) checkTake(t *taker) error {
	want, isServer := t.what.(wire.Calls)
	switch _, known := s.servers[t.id]; {
	case !isServer:
		_, err := as[wire.Answer](s.queue, t.what)
		return err
	case want.MostRows < 1 || want.MostRows > wire.MaxIDs || want.MaxWait < 0:
		return invalid("%s: a batch's size must be from 1 to %d, and its wait cannot be negative", s.Spec, wire.MaxIDs)
	case !known && len(s.servers) >= perConnectionLimit:
		return errTooManyIterators(s.Spec, perConnectionLimit)
	}
	return nil
}

func (s *service) begin(t *taker) {
	if isServer(t) {
		s.admitServer(t.id)
	}
}

func (s *service) abandon(t *taker, _ error) {
	if !isServer(t) {
		s.leave(t.id)
	}
}

func (s *service) choose(t *taker) ([]*item, reason, error) {
	if want, isServer := t.what.(wire.Calls); isServer {
		return s.chooseBatch(want)
	}
	switch c := s.calls[t.id]; {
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

func (s *service) handOver(t *taker, items []*item) handover {
	pieces := items[0].pieces
	h := rowsIn(pieces)
	if !isServer(t) {
		h.remove, h.restore = func() { s.leave(t.id) }, func() {} // A caller that undoes its take has given up.
		return h
	}
	number := s.lastBatch + 1
	h.Batch, h.remove = number, func() { s.startBatch(t, pieces) }
	h.restore = func() {
		if b := s.batches[number]; b != nil {
			s.endBatch(b)
			s.waitAgain(b.pieces)
		}
	}
	return h
}

// rowsIn lends a chunk only if the reader gets all of it, and nothing else.
func rowsIn(pieces []piece) (h handover) {
	first := pieces[0].chunk
	if pieces[0].takesAll {
		return wholeChunk(first, first.components)
	}
	var runs []wire.Run
	for i, p := range pieces {
		h.chunks, h.Chunks = append(h.chunks, p.chunk), append(h.Chunks, p.chunk.Ref)
		runs = append(runs, wire.Run{Chunk: uint32(i), First: uint32(p.first), Count: uint32(p.count)})
	}
	for i, t := range first.tensors {
		name := first.components[i].Name
		h.Components = append(h.Components, wire.Component{Name: name, DType: t.DType, Shape: t.Shape[1:]})
		h.Runs = append(h.Runs, runs)
	}
	h.lendable = len(pieces) == 1 && pieces[0].count == rowsOf(first)
	return h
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

func (s *service) status() status {
	now := status{ready: len(s.unserved), incomplete: max(len(s.calls)-len(s.unserved), 0), cause: "it has no server"}
	if len(s.servers) > 0 {
		now.cause = fmt.Sprintf("%d calls are waiting for a server", len(s.unserved))
	}
	return now
}

func (s *service) drop(which itemState) {
	if which == readyItems {
		s.failWaiting(wire.Errorf(wire.Cancelled, "%s has dropped its waiting calls", s.Spec))
		return
	}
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
