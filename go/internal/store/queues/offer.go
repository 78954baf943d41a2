package queues

import (
	"slices"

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
	keys    []string  // They are those of a barrier's insert.
	spec    wire.Spec // It is the writer's own declaration.
	member  *Member
	writer  writer
	request uint32
	done    func(wire.Ref, error)
	// declares says that the queue had no components when the draft was checked.
	declares            bool
	isChecked, hasPages bool
	// committing says that the commit is long work, or waits for some. The writer can no longer discard the draft.
	committing bool
	// bookkeeping is the heap that it takes once it has memory, and carries what it takes while it waits.
	bookkeeping, carries int64
	version              int64 // A latest value sets it at the commit.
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
	d.isChecked = true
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
	if to, isInsert := d.To.(wire.ToBarrier); isInsert {
		d.keys = to.Keys
	}
	if err := checkKeys(d.keys); err != nil {
		return err
	}
	if q.shapes == undeclared {
		d.components = d.spec.Components
	}
	if _, err := q.kind.admit(d); err != nil {
		return err
	}
	if d.writer, err = q.writerOf(d); err != nil {
		return err
	}
	d.carries = d.requestCost()
	d.bookkeeping = chunkCost + d.carries + itemsCost(len(d.keys), len(declared.Components))
	if !q.registry.table.CouldEverKeep(d.bookkeeping) {
		return wire.Errorf(wire.ResourceExhausted, "%s: the bookkeeping for %d keys can never fit in a store of %s",
			q.Spec, len(d.keys), bytesize.Format(capacity))
	}
	if d.DataSize <= wire.InlineLimit {
		d.carries += d.DataSize
	}
	return d.member.checkWaitLimit(d.carries)
}

func checkKeys(keys []string) error {
	isTooLong := func(key string) bool { return len(key) > wire.MaxNameSize }
	if len(keys) > wire.MaxIDs || slices.ContainsFunc(keys, isTooLong) {
		return invalid("a request may have at most %d keys, of at most %d bytes", wire.MaxIDs, wire.MaxNameSize)
	}
	return nil
}

func checkMemoryLimit(declared wire.Spec, d *draft) error {
	if declared.MemoryLimit != 0 && d.limitedBytes > declared.MemoryLimit {
		return wire.Errorf(wire.ResourceExhausted,
			"Attempted to insert tensors with combined size of '%d' bytes into %s with a memory limit of '%d'.",
			d.limitedBytes, declared, declared.MemoryLimit)
	}
	return nil
}

// admitAgain is kind.admit for a queue that may have changed since the draft was checked.
func (d *draft) admitAgain() (hasRoom bool, err error) {
	q := d.queue
	if q.deleted {
		return false, errDeleted(q.Spec)
	}
	if d.declares { // Another client may have declared the components since.
		if err := q.agreesWith(d.spec); err != nil {
			return false, err
		}
	}
	return q.kind.admit(d)
}

func (d *draft) try() reason {
	q, registry, lane := d.queue, d.queue.registry, d.queue.lane
	hasRoom, err := d.admitAgain()
	switch {
	case err != nil:
		d.fail(err)
		return answered
	case q.ended[d.writer]:
		return forProducers
	case q.gate(d):
		registry.largestAccepted = max(registry.largestAccepted, d.size)
		return answered
	case q.lane != lane: // The queue now has the lane's elements.
		return d.try()
	case !hasRoom:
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
	if q.failsWhenStuck && q.releasesSeen {
		if err := d.checkNotStuck(); err != nil {
			d.fail(err)
			return answered
		}
	}
	registry.needRoom[q] = struct{}{}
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
			"%s: store full: an insert needs %s, %s is free, and no take could free the rest%s",
			q.Spec, bytesize.Format(d.size), bytesize.Format(room), q.registry.nameLargest())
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
	d.queue.gate(wire.AbortRequest{})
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
