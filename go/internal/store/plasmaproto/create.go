package plasmaproto

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// creation returns the store's request to create the i-th object.
func (r request) creation(i int) objects.Request {
	c := r.contents[i]
	return objects.Request{ID: r.ids[i], DataSize: c.dataSize, MetadataSize: c.metadataSize, Eviction: r.eviction}
}

func (p *Peer) create(r request) {
	id := r.ids[0]
	finish := func(ref wire.Ref, err error) {
		b := p.builder
		if err != nil {
			p.reply(create, b.table(b.id(id), spec{}, errorCode(err)))
			return
		}
		p.hold(id, ref.Handle)
		s := p.specOf(ref)
		p.replyWithSegments(create, 1, []int32{s.segment}, func(b builder) offset {
			return b.table(b.id(id), s, nil, s.segment, p.announcedSize(s.segment))
		})
	}
	if r.device != 0 {
		finish(wire.Ref{}, wire.ResourceExhausted)
	} else if ref, ready, err := p.session.Create(r.creation(0), finish); ready || err != nil {
		finish(ref, err)
	}
}

// A batch stores all the objects of one request, or none.
type batch struct {
	*Peer
	request
	seals []objects.Seal // Each draft that has been created has one.
	done  func(error)
}

func (p *Peer) createAndSeal(r request, done func(error)) {
	b := &batch{Peer: p, request: r, done: done}
	p.Table.InSlices(len(r.ids), func(step func()) { b.proceed(b.check(step)) })
}

// check refuses a batch that would fail part of the way through, before it has evicted anything.
func (b *batch) check(step func()) error {
	seen := map[wire.ID]bool{}
	for _, id := range b.ids {
		if seen[id] || b.Table.CheckUnused(id) != nil {
			return wire.AlreadyExists
		}
		seen[id] = true
		step()
	}
	return b.session.CheckRoom(b.size(), b.eviction)
}

// proceed creates and fills drafts until it must wait or a slice is over. What it waits for calls it again.
func (b *batch) proceed(err error) {
	for count, copied := 0, int64(0); err == nil && len(b.seals) < len(b.ids) && !b.closed; count++ {
		if count == objects.SliceSize || objects.IsLongCopy(copied) {
			b.Loop.AfterNextRound(func() { b.proceed(nil) })
			return
		}
		var ref wire.Ref
		var ready bool
		ref, ready, err = b.session.Create(b.creation(len(b.seals)), b.fillAndProceed)
		switch {
		case err != nil:
		case !ready:
			return
		case objects.IsLongCopy(ref.Size()):
			b.fillAndProceed(ref, nil)
			return
		default:
			b.fill(ref, func() {})
			copied += ref.Size()
		}
	}
	if !b.closed {
		b.finish(err)
	}
}

func (b *batch) fill(ref wire.Ref, then func()) {
	c := b.contents[len(b.seals)]
	b.seals = append(b.seals, objects.Seal{Handle: ref.Handle, Digest: c.digest})
	b.session.Fill(ref, c.data, c.metadata, then)
}

func (b *batch) fillAndProceed(ref wire.Ref, err error) {
	if err != nil {
		b.proceed(err)
	} else {
		b.fill(ref, func() { b.proceed(nil) })
	}
}

func (b *batch) finish(err error) {
	b.Table.InSlices(len(b.seals), func(step func()) {
		if err == nil {
			err = b.session.SealBatch(b.seals, step)
		}
		for _, s := range b.seals {
			b.session.Release(s.Handle, 1)
			step()
		}
		b.done(err)
	})
}
