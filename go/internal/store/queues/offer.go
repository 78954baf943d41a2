package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// An Offer asks for room for an area's element, or for one component of some keys of a barrier.
type Offer struct {
	Producer  uint64
	Component int
	Keys      []string
	Metadata  string // The description of the tensors.
	DataSize  int64
}

// A draft is an offer that was accepted. Until it is committed it has its place in an area.
type draft struct {
	*chunk
	Offer
	member *Member
	backed bool
}

// Offer waits until the queue and the store have room, and passes done an object that the member
// holds. The caller writes the metadata, and the client the data, before Commit.
func (m *Member) Offer(spec Spec, request uint32, offer Offer, done func(objects.Ref, error)) Cancel {
	fail := func(err error) { done(objects.Ref{}, err) }
	d, writer, err := m.newDraft(spec, offer)
	if err != nil {
		fail(err)
		return nil
	}
	q, r := d.queue, m.registry
	q.writers.note(m.session.PID)
	r.largest = max(r.largest, d.size)
	return q.await(m, &q.offers, func() string {
		if err := q.refuses(d); err != nil {
			fail(err)
			return ""
		}
		switch room := r.table.Room(); {
		case q.ended[writer]:
			return awaitsEpoch
		case q.Kind == Area && !q.hasRoom(d.counted):
			return "a reader to make room"
		case d.size <= room && (q.settled || m.session.Fits(d.size)):
			d.create(request, done)
		case q.Kind == Barrier && q.settled && d.size > room+r.mayFree():
			fail(status.Errorf(status.ResourceExhausted, "%s: store full: an insert needs %s, %s is free, and no take could free the rest",
				q.Spec, bytesize.Format(d.size), bytesize.Format(room)))
		default:
			r.needRoom[q] = struct{}{}
			if !q.settled {
				r.retrySoon()
			}
			return "room in the store"
		}
		return ""
	}, fail)
}

func (m *Member) newDraft(spec Spec, offer Offer) (d *draft, writer any, err error) {
	q, err := m.find(spec)
	if err != nil {
		return nil, nil, err
	}
	c := &chunk{queue: q, use: freed, size: offer.DataSize + int64(len(offer.Metadata))}
	if c.tensors, err = layout.ParseDescription([]byte(offer.Metadata), offer.DataSize); err != nil {
		return nil, nil, err
	}
	d = &draft{chunk: c, Offer: offer, member: m}
	switch capacity := m.registry.table.Capacity(); {
	case len(q.Components) == 0:
		err = status.Errorf(status.FailedPrecondition, "%s has no declared types yet", q.Spec)
	case offer.DataSize > capacity || c.size > capacity:
		err = status.Errorf(status.ResourceExhausted, "%s: %s can never fit in a store of %s",
			q.Spec, bytesize.Format(max(c.size, offer.DataSize)), bytesize.Format(capacity))
	case q.Kind == Area:
		err = q.checkElement(spec, c)
	default:
		err = q.checkRows(d)
	}
	if err == nil {
		writer, err = q.writer(m, offer.Producer)
	}
	return d, writer, err
}

// refuses returns the error of a draft that can no longer be accepted.
func (q *queue) refuses(d *draft) error {
	switch {
	case q.deleted:
		return errDeleted(q.Spec)
	case q.Kind == Barrier:
		return q.refusesKeys(d.Component, d.Keys)
	case q.closed:
		return q.errClosed()
	}
	return nil
}

func (d *draft) create(request uint32, done func(objects.Ref, error)) {
	m := d.member
	answer := func(ref objects.Ref, err error) {
		if d.backed = true; err != nil {
			d.discard()
		}
		done(ref, err)
	}
	wanted := objects.Request{DataSize: d.DataSize, MetadataSize: int64(len(d.Metadata)), Freed: func() { d.set(freed) }}
	ref, ready, err := m.session.Create(wanted, answer)
	if err != nil {
		done(ref, err)
		return
	}
	d.Ref, m.drafts[ref.Handle] = ref, d
	d.set(filling)
	d.queue.reserved++
	d.queue.counted += d.counted
	m.allowUndo(request, ref.Handle, func() { m.release(ref.Handle) })
	if ready {
		answer(ref, nil)
	}
}

func (d *draft) discard() {
	if d.member.drafts[d.Handle] == nil { // It was aborted while it was being backed.
		return
	}
	delete(d.member.drafts, d.Handle)
	d.member.forgetUndos(d.Handle)
	d.queue.reserved--
	d.queue.counted -= d.counted
	if d.use == filling {
		d.set(returning)
	}
	d.queue.advance()
}

// Abort gives up an offered object's place, and reports whether there was one. The hold stays.
func (m *Member) Abort(handle objects.Handle) bool {
	d := m.drafts[handle]
	if d != nil {
		d.discard()
	}
	return d != nil
}

// Commit adds an offered object to its queue, whole or not at all. The member's hold stays.
func (m *Member) Commit(handle objects.Handle) error {
	d := m.drafts[handle]
	if d == nil || !d.backed {
		return status.Errorf(status.FailedPrecondition, "this connection is not filling handle %d", handle)
	}
	q := d.queue
	if err := q.refuses(d); err != nil || q.Kind == Barrier && len(d.Keys) == 0 {
		d.discard()
		return err
	}
	delete(m.drafts, handle)
	m.forgetUndos(handle)
	m.session.Share(handle, m.registry.keeper)
	q.reserved--
	q.writers.elements += int64(max(len(d.Keys), 1))
	if q.Kind == Area {
		q.stage(d.chunk)
	} else {
		q.insert(d)
	}
	q.advance()
	return nil
}
