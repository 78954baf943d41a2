package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Commit adds the draft with this handle to its queue. The member's hold stays. If the queue refuses the draft, Commit
// discards it and passes done the cause.
func (m *Member) Commit(_ uint32, r wire.CommitRequest, done func(wire.CommitReply, error)) Cancel {
	handle, d := r.Handle, m.drafts[r.Handle]
	if d == nil || !d.hasPages || d.committing {
		done(wire.CommitReply{}, errNotFilling(handle))
		return nil
	}
	finish := func(err error) { done(wire.CommitReply{Incarnation: d.queue.Incarnation, Version: d.version}, err) }
	if !d.isLong() && (!d.queue.busy || len(d.keys) == 0) {
		finish(d.commit(m.session))
		return nil
	}
	// The writer may die meanwhile, so the registry holds the draft for it.
	keeper := m.registry.keeper
	m.session.Share(handle, keeper)
	d.committing = true
	d.queue.inTurn(len(d.keys), func() {
		err := d.commit(keeper)
		keeper.Release(handle, 1)
		finish(err)
	})
	return nil
}

func errNotFilling(handle wire.Handle) error {
	return wire.Errorf(wire.FailedPrecondition, "this connection is not filling handle %d", handle)
}

func (d *draft) isLong() bool { return len(d.keys) > objects.SliceSize }

// commit adds the draft, which holder holds, to its queue.
func (d *draft) commit(holder *objects.Session) error {
	q := d.queue
	if _, err := d.admitAgain(); err != nil {
		d.committing = false
		d.discard()
		return err
	}
	d.stopDrafting()
	q.adopt(d.spec)
	q.kind.add(d)
	if d.rows > 0 {
		holder.Share(d.Handle, q.registry.keeper)
	} else { // It is an insert of no keys.
		q.limitedBytes -= d.limitedBytes
		d.setState(copying)
	}
	q.writers.elements += int64(d.rows)
	if p, joined := d.writer.(*producer); joined {
		p.written += int64(d.rows)
	}
	q.gate(committed{})
	q.advance()
	return nil
}
