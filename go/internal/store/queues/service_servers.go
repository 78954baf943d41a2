package queues

import (
	"cmp"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// serverGrace is how long calls wait for a server that has moved on from their batch, and for a new server after
	// the last one has gone.
	serverGrace = 5 * time.Second
	// restartGrace is how long a later call waits for a new server, which may be starting.
	restartGrace = 30 * time.Second
)

// serving is a service's servers, and the batches that they have.
type serving struct {
	servers   map[iteratorID]*batch // It has each one's latest batch, until that is answered.
	batches   map[int64]*batch
	lastBatch int64

	departures int
	deserted   error // It is set once the last server has been gone for serverGrace, until another comes.
}

// A batch is the rows that a server has taken, and has not answered yet.
type batch struct {
	number int64
	server iteratorID
	pieces []piece
	rows   int64
	// isOneCall says that its server takes calls one by one, so that the reply may have any shapes.
	isOneCall bool
}

func (s *service) admitServer(id iteratorID) {
	s.visitOf(id.member)
	s.expectAnswer(s.servers[id])
	s.servers[id], s.deserted = nil, nil
}

func (s *service) dismissServer(id iteratorID) {
	latest, known := s.servers[id]
	if !known {
		return
	}
	s.expectAnswer(latest)
	if delete(s.servers, id); len(s.servers) > 0 {
		return
	}
	s.departures++
	departure, pid := s.departures, id.member.session.PID
	s.registry.scheduler.After(serverGrace, func() {
		if len(s.servers) == 0 && s.departures == departure {
			s.deserted = wire.Errorf(wire.Aborted, "%s has no server: the last, in process %d, has gone", s.Spec, pid)
			s.failWaiting(s.deserted)
			s.advance()
		}
	})
}

// expectServer fails a call to a deserted service, unless a server comes soon.
func (s *service) expectServer(c *call) {
	if s.deserted == nil {
		return
	}
	id, departure := c.id, s.departures
	s.registry.scheduler.After(restartGrace, func() {
		if c := s.calls[id]; c != nil && c.inputs != nil && s.deserted != nil && s.departures == departure {
			s.fail(c, s.deserted)
			s.advance()
		}
	})
}

// expectAnswer fails a batch, which may be nil, unless its server answers it soon.
func (s *service) expectAnswer(b *batch) {
	if b == nil {
		return
	}
	number := b.number
	s.registry.scheduler.After(serverGrace, func() {
		if b := s.batches[number]; b != nil {
			s.refuse(b, wire.Errorf(wire.Aborted, "%s: its server in process %d went on with no reply to the call",
				s.Spec, b.server.member.session.PID))
			s.advance()
		}
	})
}

// forgetServersOf fails the calls that a dead server had. To give them to another might kill that one too.
func (s *service) forgetServersOf(m *Member) {
	for _, b := range s.batches {
		if b.server.member == m {
			s.failBatch(b, wire.Errorf(wire.Aborted,
				"%s: its server in process %d died or disconnected during the call", s.Spec, m.session.PID))
		}
	}
	for id := range s.servers {
		if id.member == m {
			s.dismissServer(id)
		}
	}
}

func (s *service) startBatch(t *taker, pieces []piece) {
	s.stopWaiting(pieces)
	s.noteBatch(len(s.calls))
	s.lastBatch++
	b := &batch{number: s.lastBatch, server: t.id, pieces: pieces}
	want := t.what.(wire.Calls)
	b.isOneCall = want.WholeCalls && want.MostRows == 1 && pieces[0].count == rowsOf(pieces[0].chunk)
	for _, p := range pieces {
		b.rows += p.count
	}
	s.batches[b.number] = b
	if latest, known := s.servers[b.server]; known && latest == nil {
		s.servers[b.server] = b
	} else {
		s.expectAnswer(b)
	}
}

func (s *service) endBatch(b *batch) {
	delete(s.batches, b.number)
	if s.servers[b.server] == b {
		s.servers[b.server] = nil
	}
}

func (s *service) failBatch(b *batch, err error) {
	s.endBatch(b)
	for _, p := range b.pieces {
		if p.inputs != nil {
			s.fail(p.call, err)
		}
	}
}

// refuse fails the call of a batch that has only one. Several are served again one by one, to find the bad one.
func (s *service) refuse(b *batch, err error) {
	if len(b.pieces) == 1 {
		s.failBatch(b, err)
		return
	}
	s.endBatch(b)
	for _, p := range b.pieces {
		p.alone = true
	}
	s.waitAgain(b.pieces)
}

func (s *service) findBatch(m *Member, number int64) (*batch, error) {
	if b := s.batches[number]; b != nil && b.server.member == m {
		return b, nil
	}
	return nil, wire.Errorf(wire.FailedPrecondition,
		"%s: the batch was already answered, or its server went on for %s without it, "+
			"or the service was deleted or its store restarted", s.Spec, serverGrace)
}

// Refuse says that the member, as a server, cannot answer a batch.
func (m *Member) Refuse(r wire.RefuseRequest) error {
	s, err := lookUpKind[*service](m, r.Spec)
	if err != nil {
		return err
	}
	b, err := s.findBatch(m, r.Batch)
	if err != nil {
		return err
	}
	m.enter(s.queue, r.Spec, r)
	s.refuse(b, invalid("%s refused the call: %.*s", s.Spec, wire.MaxNameSize, r.Cause))
	s.advance()
	return nil
}

func (s *service) checkReply(batch int64, d *draft) error {
	b, err := s.findBatch(d.member, batch)
	if err != nil || b.isOneCall {
		return err
	}
	if err = s.checkRows(d); err == nil && b.rows != rowsOf(d.chunk) {
		return invalid("%s: a reply needs the batch's %d rows, not %d", s.Spec, b.rows, rowsOf(d.chunk))
	}
	return err
}

// addReply gives each call of the batch its rows of the reply.
func (s *service) addReply(b *batch, d *draft) {
	s.endBatch(b)
	var first int64
	for _, p := range b.pieces {
		p.chunk, p.first, p.takesAll = d.chunk, first, b.isOneCall
		first += p.count
		switch {
		case p.inputs == nil:
		case len(p.outputs) > 0 && formOf(p.outputs[0].chunk) != formOf(d.chunk):
			s.fail(p.call, invalid("%s: the call was split among batches, whose replies differ: %s, and %s",
				s.Spec, formOf(p.outputs[0].chunk), formOf(d.chunk)))
		default:
			d.rows++
			p.addOutputs(p)
		}
	}
}

func (c *call) addOutputs(p piece) {
	c.outputs = append(c.outputs, p)
	if c.unanswered -= p.count; c.unanswered == 0 {
		slices.SortFunc(c.outputs, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
		c.inputs.releaseRow()
		c.inputs = nil
	}
}
