package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A draft is a write that has passed its checks. Once it has memory, it also has its place in the
// queue, until it is committed or discarded.
type draft struct {
	*chunk
	wire.Offer
	spec    wire.Spec // It is the writer's own declaration.
	member  *Member
	writer  writer
	request uint32
	done    func(wire.Ref, error)
	// declares says that the queue had no components when the draft was checked.
	declares bool
	hasPages bool
	// committing says that the commit is long work, or waits for some. The writer can no longer discard the draft.
	committing bool
	// bookkeeping is the heap that it takes once it has memory, and carries what it takes while it waits.
	bookkeeping, carries int64
	waitsForStore        bool
}

// Offer waits until the queue and the store have room, and passes done an object that the member
// holds. The caller writes its metadata, and the client its data, before Commit.
func (m *Member) Offer(spec wire.Spec, request uint32, offer wire.Offer, done func(wire.Ref, error)) Cancel {
	d := &draft{Offer: offer, spec: spec, member: m, request: request, done: done}
	if err := d.check(); err != nil {
		d.fail(err)
		return nil
	}
	// The write may still fail, so only its commit declares the components.
	q := d.queue
	spec.Components = nil
	m.declare(q, spec)
	q.writers.note(m.session.PID)
	m.registry.largestChunk = max(m.registry.largestChunk, d.size)
	return q.await(&wait{
		member: m, request: request, list: &q.offers, try: d.try, fail: d.fail, size: d.size, carries: d.carries,
		reason: forReader,
	})
}

func (d *draft) fail(err error) { d.done(wire.Ref{}, err) }

func (d *draft) check() error {
	q, err := d.member.registry.lookUp(d.spec)
	if err != nil {
		return err
	}
	tensors, err := layout.ParseDescription([]byte(d.Metadata), d.DataSize)
	if err != nil {
		return err
	}
	size := d.DataSize + int64(len(d.Metadata))
	d.chunk = &chunk{queue: q, state: freed, tensors: tensors, size: size, limitedBytes: limitedBytes(tensors)}
	d.declares = len(q.Components) == 0
	declared, capacity := q.merged(d.spec), q.registry.table.Capacity()
	if len(declared.Components) == 0 {
		return wire.Errorf(wire.FailedPrecondition, "%s has no declared types yet", q.Spec)
	}
	if size = max(size, d.DataSize); size > capacity { // The sum may have overflowed.
		return wire.Errorf(wire.ResourceExhausted, "%s: %s can never fit in a store of %s",
			q.Spec, bytesize.Format(size), bytesize.Format(capacity))
	}
	if err := q.policy.checkDraft(declared, d); err != nil {
		return err
	}
	if d.writer, err = q.policy.writerOf(d); err != nil {
		return err
	}
	d.carries = d.requestCost()
	d.bookkeeping = chunkCost + d.carries + itemsCost(len(d.Keys), len(declared.Components))
	if !q.registry.table.CouldEverKeep(d.bookkeeping) {
		return wire.Errorf(wire.ResourceExhausted, "%s: the bookkeeping for %d keys can never fit in a store of %s",
			q.Spec, len(d.Keys), bytesize.Format(capacity))
	}
	if d.DataSize <= wire.InlineLimit {
		d.carries += d.DataSize
	}
	return d.member.checkWaitLimit(d.carries)
}

// checkAgain returns the error of a draft that the queue can no longer accept.
func (d *draft) checkAgain() error {
	q := d.queue
	if q.deleted {
		return errDeleted(q.Spec)
	}
	if d.declares && len(q.Components) > 0 { // Another client has declared them since.
		if err := q.agreesWith(d.spec); err != nil {
			return err
		}
		if err := q.policy.checkDraft(q.Spec, d); err != nil {
			return err
		}
	}
	return q.policy.refuses(d)
}

func (d *draft) try() reason {
	q, registry := d.queue, d.queue.registry
	// A write is tried again after each release in the store, and to check many keys each time would slow everyone.
	if len(d.Keys) == 0 || !d.waitsForStore || q.closed || d.fitsInStore() {
		if err := d.checkAgain(); err != nil {
			d.fail(err)
			return answered
		}
	}
	if q.ended[d.writer] {
		return forProducers
	}
	if q.lane != nil && q.lane.redirect(d) {
		registry.largestAccepted = max(registry.largestAccepted, d.size)
		return answered
	}
	if !q.policy.hasRoom(d) {
		return forReader
	}
	if !d.member.session.Fits(d.size) || registry.table.CheckBookkeeping(d.bookkeeping) != nil {
		registry.closeLanes()
	}
	if d.fitsInStore() && (q.releasesSeen || d.member.session.Fits(d.size)) {
		d.allocate()
		return answered
	}
	registry.table.SpillFor(d.size)
	if q.policy.failsWhenStuck() && q.releasesSeen {
		if err := d.checkNotStuck(); err != nil {
			d.fail(err)
			return answered
		}
	}
	d.waitsForStore, registry.needRoom[q] = true, struct{}{}
	if !q.releasesSeen {
		registry.retrySoon()
	}
	return forStoreRoom
}

func (d *draft) fitsInStore() bool {
	table := d.queue.registry.table
	return d.size <= table.Room() && table.CheckBookkeeping(d.bookkeeping) == nil
}

// checkNotStuck fails if no take could make the room that the draft lacks.
func (d *draft) checkNotStuck() error {
	q, table := d.queue, d.queue.registry.table
	room, freeable := table.Room(), q.registry.freeableBytes()+table.Spillable()
	if d.size > room+freeable {
		return wire.Errorf(wire.ResourceExhausted,
			"%s: store full: an insert needs %s, %s is free, and no take could free the rest",
			q.Spec, bytesize.Format(d.size), bytesize.Format(room))
	}
	if err := table.CheckBookkeeping(d.bookkeeping); err != nil && freeable == 0 {
		return wire.Errorf(wire.ResourceExhausted, "%s: %v", q.Spec, err)
	}
	return nil
}

func (d *draft) allocate() {
	m := d.member
	answer := func(ref wire.Ref, err error) {
		if d.hasPages = true; err != nil {
			d.discard()
		} else {
			d.Ref = ref // Its offset is final only now.
		}
		d.done(ref, err)
	}
	ref, hasPages, err := m.session.Create(objects.Request{
		DataSize: d.DataSize, MetadataSize: int64(len(d.Metadata)), Freed: func() { d.setState(freed) },
		Bookkeeping: d.bookkeeping,
	}, answer)
	if err != nil {
		d.fail(err)
		return
	}
	d.Ref, m.drafts[ref.Handle] = ref, d
	d.setState(filling)
	m.registry.largestAccepted = max(m.registry.largestAccepted, d.size)
	d.queue.drafts++
	d.queue.limitedBytes += d.limitedBytes
	m.allowUndo(d.request, ref.Handle, func() { m.release(ref.Handle) })
	if hasPages {
		answer(ref, nil)
	}
}

// stopDrafting takes the draft from its member and from its queue's count of drafts.
func (d *draft) stopDrafting() {
	delete(d.member.drafts, d.Handle)
	d.member.forgetUndos(d.Handle)
	d.queue.drafts--
}

func (d *draft) discard() {
	// It may have been aborted while it was getting its pages.
	if d.member.drafts[d.Handle] == nil || d.committing {
		return
	}
	d.queue.closeLane() // The lane has counted the draft's place.
	d.stopDrafting()
	d.queue.limitedBytes -= d.limitedBytes
	if d.state == filling {
		d.setState(copying)
	}
	d.queue.advance()
}

// Abort gives up the place of the draft with this handle, and reports whether there was one.
// The member's hold stays.
func (m *Member) Abort(handle wire.Handle) bool {
	d := m.drafts[handle]
	if d != nil {
		d.discard()
	}
	return d != nil
}
