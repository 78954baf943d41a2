package native

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func (p *Peer) handle(r protocol.Request) {
	body := wire.NewReader(r.Body)
	switch cancel := p.cancels[r.Number]; {
	case r.Kind == wire.Release:
		handle, count := body.Handle(), body.U64()
		if body.Bool() {
			p.session.Abandon(handle)
		}
		p.session.Release(handle, count)
		p.member.Released(handle)
	case r.Kind == wire.GiveUp:
		p.member.Undo(r.Number)
	case r.Kind == wire.Unlock:
		if piece := body.I64(); body.Err() == nil {
			p.unlock(piece)
		}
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
		p.fail(r.Number, status.Errorf(status.InvalidArgument, "request number %d is in use", r.Number))
	default:
		if err := p.start(r.Kind, r.Number, body); err != nil {
			p.fail(r.Number, err)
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
	case wire.Reclaim:
		return p.reclaim(request, body)
	case wire.Evict:
		return p.evict(request, body)
	case wire.SetQuota:
		return p.setQuota(request, body)
	case wire.Hash:
		return p.hash(request, body)
	case wire.Describe:
		return p.describe(request)
	case wire.Inspect:
		return p.inspect(request)
	case wire.Survey:
		return p.survey(request, body)
	case wire.Lock:
		return p.lock(request, body)
	case wire.Open:
		return p.open(request, body)
	case wire.Offer:
		return p.offer(request, body)
	case wire.Commit:
		return p.commit(request, body)
	case wire.Take:
		return p.take(request, body)
	case wire.Control:
		return p.control(request, body)
	}
	return status.Errorf(status.Unimplemented, "this store does not know requests of kind %d", kind)
}

// dependsOnReleases reports whether a release by another client could change the answer to r.
func (p *Peer) dependsOnReleases(r protocol.Request) bool {
	body := wire.NewReader(r.Body)
	switch r.Kind {
	case wire.List, wire.Evict, wire.Describe, wire.Inspect:
		return true
	case wire.Get:
		body.Bool()
		return p.Table.HasSpilled() && p.Table.AnySpilled(p.readIDs(&body))
	case wire.Create, wire.Put:
		id, size := body.ID(), body.I64()+body.I64()
		return !p.session.Fits(size) || p.session.HeldByOthers(id)
	case wire.Contains, wire.Reclaim:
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

// answer ends a request that may have waited.
func (p *Peer) answer(request uint32, frame wire.Frame, err error) {
	delete(p.cancels, request)
	if err != nil {
		p.fail(request, err)
	} else {
		p.reply(request, frame)
	}
}

// acknowledge sends an empty reply, unless there is an error to return.
func (p *Peer) acknowledge(request uint32, err error) error {
	if err == nil {
		p.reply(request, p.ok())
	}
	return err
}
