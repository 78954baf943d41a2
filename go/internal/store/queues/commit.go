package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Commit adds the draft with this handle to its queue. The member's hold stays. If the queue refuses the draft, Commit
// discards it and passes done the cause.
func (m *Member) Commit(handle wire.Handle, done func(error)) {
	d := m.drafts[handle]
	if d == nil || !d.hasPages || d.committing {
		done(wire.Errorf(wire.FailedPrecondition, "this connection is not filling handle %d", handle))
		return
	}
	if !d.isLong() && (!d.queue.busy || len(d.Keys) == 0) {
		done(d.commit(m.session))
		return
	}
	// The writer may die meanwhile, so the registry holds the draft for it.
	keeper := m.registry.keeper
	m.session.Share(handle, keeper)
	d.committing = true
	d.queue.inTurn(len(d.Keys), func() {
		err := d.commit(keeper)
		keeper.Release(handle, 1)
		done(err)
	})
}

func (d *draft) isLong() bool { return len(d.Keys) > objects.SliceSize }

// commit adds the draft, which holder holds, to its queue.
func (d *draft) commit(holder *objects.Session) error {
	q := d.queue
	if err := d.checkAgain(); err != nil {
		d.committing = false
		d.discard()
		return err
	}
	d.stopDrafting()
	q.adopt(d.spec)
	q.policy.add(d)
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
	if q.lane != nil && !q.lane.rules.feed(q.lane) {
		q.closeLane()
	}
	q.advance()
	return nil
}
