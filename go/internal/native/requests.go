package native

import (
	"bytes"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/objects"
	"github.com/tfplasma/tfplasma/go/internal/status"
	"github.com/tfplasma/tfplasma/go/internal/wire"
)

func (p *Peer) handle(r request) {
	body := wire.NewReader(r.body)
	switch cancel := p.cancels[r.Request]; {
	case r.Kind == wire.Release:
		p.session.Release(body.Handle(), body.U64())
	case r.Kind == wire.Forked:
		// A parent's claim that differs from the kernel's comes from another PID namespace.
		if parent, child := int32(body.U32()), int32(body.U32()); parent == p.session.PID {
			p.session.PID = child
		}
	case r.Kind == wire.Cancel:
		if cancel != nil {
			cancel()
		}
	case cancel != nil:
		p.fail(r.Request, status.Errorf(status.InvalidArgument, "request number %d is in use", r.Request))
	default:
		if err := p.start(r.Kind, r.Request, body); err != nil {
			p.fail(r.Request, err)
		}
	}
}

// start replies to a request, at once or later, unless it returns an error.
func (p *Peer) start(kind, request uint32, body wire.Reader) error {
	switch kind {
	case wire.Create:
		return p.create(request, body)
	case wire.Seal:
		return p.seal(request, body)
	case wire.Abort:
		return p.abort(request, body)
	case wire.Put:
		return p.put(request, body)
	case wire.Get:
		return p.get(request, body)
	case wire.Contains:
		return p.contains(request, body)
	case wire.Delete:
		return p.delete(request, body)
	case wire.Pin:
		return p.pin(request, body)
	case wire.List:
		return p.list(request)
	case wire.Adopt:
		return p.adopt(request, body)
	}
	return status.Errorf(status.Unimplemented, "this store does not know requests of kind %d", kind)
}

// dependsOnReleases reports whether a release by another client could change the answer to r.
func (p *Peer) dependsOnReleases(r request) bool {
	body := wire.NewReader(r.body)
	switch r.Kind {
	case wire.List:
		return true
	case wire.Create, wire.Put:
		id, size := body.ID(), body.I64()+body.I64()
		return !p.Table.Fits(size) || p.session.HeldByOthers(id)
	case wire.Contains:
		return p.session.HeldByOthers(body.ID())
	case wire.Delete:
		return slices.ContainsFunc(p.readIDs(&body), p.session.HeldByOthers)
	}
	return false
}

// readIDs returns memory that the next call reuses.
func (p *Peer) readIDs(body *wire.Reader) []objects.ID {
	ids := body.IDs(p.ids)
	if cap(ids)*len(objects.ID{}) <= maxKeptScratch {
		p.ids = ids
	}
	return ids
}

// acknowledge sends an empty reply, unless there is an error to return.
func (p *Peer) acknowledge(request uint32, err error) error {
	if err == nil {
		p.reply(request, p.ok())
	}
	return err
}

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
		_ = p.session.Seal(ref.Handle, pin) // It is this session's, unsealed and backed.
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
		delete(p.cancels, request)
		p.backing--
		p.Resume()
		if err != nil {
			p.fail(request, err)
		} else {
			then(ref)
		}
	}
	ref, ready, err := p.session.Create(id, dataSize, metadataSize, finish)
	switch {
	case err != nil:
	case ready:
		then(ref)
	default:
		p.backing++
		p.cancels[request] = func() {
			p.session.Release(ref.Handle, 1)
			finish(ref, status.Errorf(status.Cancelled, "the creation of object %s was cancelled", id))
		}
	}
	return ready, err
}

func (p *Peer) seal(request uint32, body wire.Reader) error {
	handle, pin := body.Handle(), body.Bool()
	if body.Err() != nil {
		return body.Err()
	}
	return p.acknowledge(request, p.session.Seal(handle, pin))
}

func (p *Peer) abort(request uint32, body wire.Reader) error {
	handle := body.Handle()
	if body.Err() != nil {
		return body.Err()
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
		delete(p.cancels, request)
		frame := p.ok()
		for _, result := range results {
			frame = frame.Result(result)
		}
		p.reply(request, frame)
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
