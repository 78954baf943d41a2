package native

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// typicalKeySize is about how many bytes the reply to a take has for each key.
const typicalKeySize = 64

// waiting records how to cancel a request, unless it needs no cancelling.
func (p *Peer) waiting(request uint32, cancel queues.Cancel) error {
	if cancel != nil {
		p.cancels[request] = cancel
	}
	return nil
}

// HandleOpen replies with what the store knows of a queue.
func (p *Peer) HandleOpen(request uint32, r wire.OpenRequest) error {
	return p.waiting(request, p.member.Open(r.Spec, request, r.WaitForComponents, func(known wire.Spec, err error) {
		p.answer(request, wire.OpenReply{Spec: known}.Frame(p.frame), err)
	}))
}

// HandleOffer makes room for an element. If the request carries the data, it also commits the element.
func (p *Peer) HandleOffer(request uint32, r wire.OfferRequest) error {
	return p.offer(request, r, func(ref wire.Ref, err error) {
		p.answer(request, wire.OfferReply{Ref: ref}.Frame(p.frame), err)
	})
}

// HandleCall sends a call to a service, and replies with its answer.
func (p *Peer) HandleCall(request uint32, r wire.CallRequest) error {
	if r.Spec.Kind != wire.Service || r.Offer.Component == wire.Reply || len(r.Data) == 0 {
		return wire.Errorf(wire.InvalidArgument, "a call must be to a service, and carry its data")
	}
	return p.offer(request, wire.OfferRequest(r), func(_ wire.Ref, err error) {
		if err != nil {
			p.answer(request, nil, err)
			return
		}
		delete(p.cancels, request)
		r.Spec.Components = nil
		take := wire.Take{Count: 1, Epoch: wire.AnyEpoch, Reader: r.Offer.Producer}
		_ = p.HandleTake(request, wire.TakeRequest{Spec: r.Spec, Take: take}) // It reports its own errors.
	})
}

func (p *Peer) offer(request uint32, r wire.OfferRequest, done func(wire.Ref, error)) error {
	offer, data := r.Offer, bytes.Clone(r.Data)
	if len(data) != 0 && (int64(len(data)) != offer.DataSize || len(data) > wire.InlineLimit) {
		return wire.Errorf(wire.InvalidArgument, "an offer declares %d bytes but carries %d",
			offer.DataSize, len(data))
	}
	return p.waiting(request, p.member.Offer(r.Spec, request, offer, func(ref wire.Ref, err error) {
		if err == nil {
			memory := p.Arena.Bytes()[ref.Offset:]
			copy(memory, data)
			copy(memory[ref.DataSize:], offer.Metadata)
		}
		if err != nil || len(data) == 0 {
			done(ref, err)
			return
		}
		p.member.Commit(ref.Handle, func(err error) {
			p.session.Release(ref.Handle, 1)
			done(ref, err)
		})
	}))
}

// HandleCommit adds a filled draft to its queue.
func (p *Peer) HandleCommit(request uint32, r wire.CommitRequest) error {
	p.member.Commit(r.Handle, func(err error) { p.answer(request, p.ok(), err) })
	return nil
}

// HandleTake hands over ready items of a queue.
func (p *Peer) HandleTake(request uint32, r wire.TakeRequest) error {
	return p.waiting(request, p.member.Take(r.Spec, request, r.Take, func(taken wire.Taken, err error) {
		if delete(p.cancels, request); err != nil {
			p.fail(request, err)
		} else {
			p.replyAside(request, len(taken.Keys), len(taken.Keys)*typicalKeySize, wire.TakeReply{Taken: taken}.Frame)
		}
	}))
}

// HandleGiveUp undoes the take or offer with this number.
func (p *Peer) HandleGiveUp(request uint32, _ wire.GiveUpRequest) { p.member.Undo(request) }

// HandleControl applies an action to a queue.
func (p *Peer) HandleControl(request uint32, r wire.ControlRequest) error {
	return p.waiting(request, p.member.Control(request, r, func(reply wire.ControlReply, err error) {
		p.answer(request, reply.Frame(p.frame), err)
	}))
}

// HandleLeave closes an iterator.
func (p *Peer) HandleLeave(_ uint32, r wire.LeaveRequest) {
	p.member.Leave(r.Spec.Name, r.Reader, r.Iterator)
}

// HandlePlan adds a pass to a sequence, or gives one its plan and its crew.
func (p *Peer) HandlePlan(request uint32, r wire.PlanRequest) error {
	number, err := p.member.Plan(r)
	p.answer(request, wire.PlanReply{Pass: number}.Frame(p.frame), err)
	return nil
}

// HandleSupervise starts a crew of workers for a sequence.
func (p *Peer) HandleSupervise(request uint32, r wire.SuperviseRequest) error {
	return p.acknowledge(request, p.member.Supervise(r))
}

// HandleRemark records why a position of a sequence is slow to come.
func (p *Peer) HandleRemark(request uint32, r wire.RemarkRequest) error {
	return p.acknowledge(request, p.member.Remark(r))
}

// HandleLease gives a worker positions of a sequence to make.
func (p *Peer) HandleLease(request uint32, r wire.LeaseRequest) error {
	return p.waiting(request, p.member.Lease(request, r, func(lease wire.Lease, err error) {
		p.answer(request, wire.LeaseReply{Lease: lease}.Frame(p.frame), err)
	}))
}

// HandleSettle records that a position of a sequence gets no element.
func (p *Peer) HandleSettle(request uint32, r wire.SettleRequest) error {
	return p.acknowledge(request, p.member.Settle(r))
}

// HandleProgress replies with how far a sequence has been read.
func (p *Peer) HandleProgress(request uint32, r wire.ProgressRequest) error {
	return p.waiting(request, p.member.Progress(request, r, func(progress wire.Progress, err error) {
		p.answer(request, wire.ProgressReply{Progress: progress}.Frame(p.frame), err)
	}))
}

// HandleRefuse records that a server cannot answer a batch.
func (p *Peer) HandleRefuse(request uint32, r wire.RefuseRequest) error {
	return p.acknowledge(request, p.member.Refuse(r))
}

// HandleAddGroups gives a staging area reader groups.
func (p *Peer) HandleAddGroups(request uint32, r wire.AddGroupsRequest) error {
	return p.acknowledge(request, p.member.AddGroups(r.Spec, r.Groups))
}
