package native

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// handle starts one request, by calling the Handle method for its kind.
func (p *Peer) handle(r protocol.Request) {
	if !wire.HasNoReply(r.Kind) {
		if p.cancels[r.Number] != nil {
			p.fail(r.Number, wire.Errorf(wire.InvalidArgument, "request number %d is in use", r.Number))
			return
		}
		p.member.ForgetRequest(r.Number)
	}
	if r.IsLarge() && p.handleLarge(r) {
		return
	}
	body := p.newReader(r)
	if err := wire.Dispatch(p, p.member, r.Kind, r.Number, &body); err != nil {
		p.fail(r.Number, err)
	}
}

// newReader returns a reader of r's body. A list of IDs that it decodes is valid until the next request is
// read.
func (p *Peer) newReader(r protocol.Request) wire.Reader {
	body := wire.NewReader(r.Body)
	body.ReuseIDs(&p.ids)
	return body
}

// dependsOnReleases reports whether a release by another client could change the answer to r.
func (p *Peer) dependsOnReleases(r protocol.Request) bool {
	body := p.newReader(r)
	switch r.Kind {
	case wire.KindOfList, wire.KindOfEvict, wire.KindOfDescribe, wire.KindOfInspect:
		return true
	case wire.KindOfGet:
		return p.Table.HasSpilled() && p.Table.AnySpilled(wire.ReadGetRequest(&body).IDs)
	case wire.KindOfCreate, wire.KindOfPut: // A put starts with the fields of a create.
		create := wire.ReadCreateRequest(&body)
		return !p.session.Fits(create.DataSize+create.MetadataSize) || p.session.HeldByOthers(create.ID)
	case wire.KindOfContains:
		return p.session.HeldByOthers(wire.ReadContainsRequest(&body).ID)
	case wire.KindOfReclaim:
		return p.session.HeldByOthers(wire.ReadReclaimRequest(&body).ID)
	case wire.KindOfDelete:
		// To look at many IDs would take longer than to wait for a round.
		return len(r.Body) > objects.SliceSize*len(wire.ID{}) ||
			slices.ContainsFunc(wire.ReadDeleteRequest(&body).IDs, p.session.HeldByOthers)
	}
	return false
}

// namesBusyQueue reports whether r is for a queue that is in the middle of long work.
func (p *Peer) namesBusyQueue(r protocol.Request) bool {
	body := wire.NewReader(r.Body)
	return p.Queues.AnyBusy() && wire.NamesQueue(r.Kind) && p.Queues.IsBusy(wire.ReadSpec(&body).Name)
}

// HandleCancel ends the wait of the request with this number, if it has no reply yet.
func (p *Peer) HandleCancel(number uint32, _ wire.CancelRequest) {
	if cancel := p.cancels[number]; cancel != nil {
		cancel()
	}
}

// HandleForked records that the connection now belongs to a forked child, so that listings name that process.
func (p *Peer) HandleForked(_ uint32, r wire.ForkedRequest) {
	// If the client and the kernel disagree on the parent's ID, the client is in another PID namespace, and
	// the child's ID would mean nothing here.
	if r.ParentPID == p.session.PID {
		p.session.PID = r.ChildPID
	}
}

// Await records how to cancel a request, unless cancel is nil.
func (p *Peer) Await(request uint32, cancel func()) {
	if cancel != nil {
		p.cancels[request] = cancel
	}
}

// Answer sends err, or else the reply, which is nil if it is empty.
func (p *Peer) Answer(request uint32, reply interface{ Append(wire.Frame) wire.Frame }, err error) {
	if reply == nil {
		p.answer(request, p.ok(), err)
	} else {
		p.answer(request, reply.Append(p.ok()), err)
	}
}

// answer replies with frame, or with err if that is not nil, to a request that may have waited.
func (p *Peer) answer(request uint32, frame wire.Frame, err error) {
	delete(p.cancels, request)
	if err != nil {
		p.fail(request, err)
	} else {
		p.reply(request, frame)
	}
}

// acknowledge sends an empty reply if err is nil. Otherwise it returns err, for handle to send.
func (p *Peer) acknowledge(request uint32, err error) error {
	if err == nil {
		p.reply(request, p.ok())
	}
	return err
}
