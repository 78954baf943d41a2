package native

import (
	"bytes"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/digest"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func (p *Peer) create(request uint32, body wire.Reader) error {
	id, dataSize, metadataSize := body.ID(), body.I64(), body.I64()
	if body.Err() != nil {
		return body.Err()
	}
	_, err := p.allocate(request, id, dataSize, metadataSize, func(ref objects.Ref) {
		p.reply(request, p.ok().Ref(ref))
	})
	return err
}

func (p *Peer) put(request uint32, body wire.Reader) error {
	id, dataSize, metadataSize, pin, contents := body.ID(), body.I64(), body.I64(), body.Bool(), body.Rest()
	if body.Err() != nil {
		return body.Err()
	}
	if dataSize+metadataSize != int64(len(contents)) {
		return status.Errorf(status.InvalidArgument, "a put declares %d and %d bytes but carries %d", dataSize, metadataSize, len(contents))
	}
	ready, err := p.allocate(request, id, dataSize, metadataSize, func(ref objects.Ref) {
		copy(p.Arena.Bytes()[ref.Offset:], contents)
		_ = p.session.Seal(objects.Seal{Handle: ref.Handle, Pin: pin}) // It is this session's, unsealed and backed.
		p.session.Release(ref.Handle, 1)
		p.reply(request, p.ok())
	})
	if err == nil && !ready {
		contents = bytes.Clone(contents) // The transport reuses its buffer.
	}
	return err
}

// allocate creates an object and calls then when its memory is ready, which may be at once.
func (p *Peer) allocate(request uint32, id objects.ID, dataSize, metadataSize int64, then func(objects.Ref)) (ready bool, err error) {
	finish := func(ref objects.Ref, err error) {
		p.finishWork(request)
		if err != nil {
			p.fail(request, err)
		} else {
			then(ref)
		}
	}
	ref, ready, err := p.session.Create(objects.Request{ID: id, DataSize: dataSize, MetadataSize: metadataSize}, finish)
	switch {
	case err != nil:
	case ready:
		then(ref)
	default:
		p.startWork(request, func() {
			p.session.Release(ref.Handle, 1)
			finish(ref, status.Errorf(status.WaitEnded, "the creation of object %s was cancelled", id))
		})
	}
	return ready, err
}

func (p *Peer) seal(request uint32, body wire.Reader) error {
	handle, pin := body.Handle(), body.Bool()
	if body.Err() != nil {
		return body.Err()
	}
	return p.acknowledge(request, p.session.Seal(objects.Seal{Handle: handle, Pin: pin}))
}

func (p *Peer) abort(request uint32, body wire.Reader) error {
	handle := body.Handle()
	if body.Err() != nil {
		return body.Err()
	}
	if p.member.Abort(handle) {
		return p.acknowledge(request, nil)
	}
	return p.acknowledge(request, p.session.Abort(handle))
}

func (p *Peer) get(request uint32, body wire.Reader) error {
	wait, ids := body.Bool(), p.readIDs(&body)
	if body.Err() != nil {
		return body.Err()
	}
	if wait && slices.ContainsFunc(ids, func(id objects.ID) bool { return !p.Table.Contains(id) }) {
		return p.await(request, ids)
	}
	frame := p.ok()
	for _, id := range ids {
		frame = frame.Result(p.session.Get(id))
	}
	p.reply(request, frame)
	return nil
}

func (p *Peer) await(request uint32, ids []objects.ID) error {
	wait, err := p.session.Await(ids, func(results []objects.Result) {
		frame := p.ok()
		for _, result := range results {
			frame = frame.Result(result)
		}
		p.answer(request, frame, nil)
	})
	if wait != nil {
		p.cancels[request] = wait.End
	}
	return err
}

func (p *Peer) contains(request uint32, body wire.Reader) error {
	id := body.ID()
	if body.Err() != nil {
		return body.Err()
	}
	p.reply(request, p.ok().Bool(p.Table.Contains(id)))
	return nil
}

func (p *Peer) delete(request uint32, body wire.Reader) error {
	for _, id := range p.readIDs(&body) { // None if the body is malformed.
		p.Table.Delete(id)
	}
	return p.acknowledge(request, body.Err())
}

func (p *Peer) pin(request uint32, body wire.Reader) error {
	id, pinned := body.ID(), body.Bool()
	if body.Err() != nil {
		return body.Err()
	}
	return p.acknowledge(request, p.Table.Pin(id, pinned))
}

func (p *Peer) list(request uint32) error {
	frame := p.ok()
	for info := range p.Table.All() {
		frame = frame.Info(info)
	}
	p.reply(request, frame)
	return nil
}

func (p *Peer) adopt(request uint32, body wire.Reader) error {
	parent, handles := body.U64(), make([]objects.Handle, body.Count(8))
	for i := range handles {
		handles[i] = body.Handle()
	}
	if body.Err() != nil {
		return body.Err()
	}
	return p.acknowledge(request, p.session.Adopt(parent, handles))
}

func (p *Peer) reclaim(request uint32, body wire.Reader) error {
	id := body.ID()
	if body.Err() != nil {
		return body.Err()
	}
	ref, err := p.session.Reclaim(id)
	if err == nil {
		p.reply(request, p.ok().Ref(ref))
	}
	return err
}

func (p *Peer) evict(request uint32, body wire.Reader) error {
	p.reply(request, p.ok().I64(p.Table.Evict(body.I64()))) // Of nothing if the body is malformed.
	return nil
}

func (p *Peer) setQuota(request uint32, body wire.Reader) error {
	limit := body.I64()
	if body.Err() != nil {
		return body.Err()
	}
	return p.acknowledge(request, p.session.SetQuota(limit))
}

func (p *Peer) hash(request uint32, body wire.Reader) error {
	id := body.ID()
	if body.Err() != nil {
		return body.Err()
	}
	handle, err := p.Table.HandleOf(id)
	if err != nil {
		return err
	}
	cancelled := false
	p.startWork(request, func() {
		cancelled = true
		p.finishWork(request)
		p.fail(request, status.Errorf(status.WaitEnded, "the hashing of object %s was cancelled", id))
	})
	wanted := func() bool { return !cancelled && !p.closed }
	digest.Ensure(p.Store, []objects.Info{{ID: id, Handle: handle}}, wanted, func() {
		p.finishWork(request)
		if sum, ok := p.Table.Digest(id, handle); ok {
			p.reply(request, append(p.ok(), sum[:]...))
		} else {
			p.fail(request, status.Errorf(status.NotFound, "object %s went while it was being hashed", id))
		}
	})
	return nil
}

func (p *Peer) describe(request uint32) error {
	p.reply(request, append(p.ok(), p.Table.String()...))
	return nil
}
