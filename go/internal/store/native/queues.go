package native

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// typicalKeySize is about how many bytes the reply to a take has for each key.
const typicalKeySize = 64

// HandleOffer makes room for an element. If the request carries the data, it also commits the element.
func (p *Peer) HandleOffer(request uint32, r wire.OfferRequest) error {
	return p.offer(request, r, func(ref wire.Ref, err error) {
		p.answer(request, wire.OfferReply{Ref: ref}.Frame(p.frame), err)
	})
}

// HandleCall sends a call to a service, and replies with its answer.
func (p *Peer) HandleCall(request uint32, r wire.CallRequest) error {
	call, isCall := r.Offer.To.(wire.ToServers)
	if !isCall || len(r.Data) == 0 {
		return wire.Errorf(wire.InvalidArgument, "a call must be to a service, and carry its data")
	}
	return p.offer(request, wire.OfferRequest(r), func(_ wire.Ref, err error) {
		if err != nil {
			p.answer(request, nil, err)
			return
		}
		delete(p.cancels, request)
		r.Spec.Components = nil
		_ = p.HandleTake(request, wire.TakeRequest{Spec: r.Spec, What: wire.Answer(call)}) // It reports its own errors.
	})
}

func (p *Peer) offer(request uint32, r wire.OfferRequest, done func(wire.Ref, error)) error {
	offer, data := r.Offer, bytes.Clone(r.Data)
	if len(data) != 0 && (int64(len(data)) != offer.DataSize || len(data) > wire.InlineLimit) {
		return wire.Errorf(wire.InvalidArgument, "an offer declares %d bytes but carries %d",
			offer.DataSize, len(data))
	}
	p.Await(request, p.member.Offer(r.Spec, request, offer, func(ref wire.Ref, err error) {
		if err == nil {
			memory := p.Arena.Bytes()[ref.Offset:]
			copy(memory, data)
			copy(memory[ref.DataSize:], offer.Metadata)
		}
		if err != nil || len(data) == 0 {
			done(ref, err)
			return
		}
		p.member.Commit(request, wire.CommitRequest{Handle: ref.Handle}, func(_ wire.CommitReply, err error) {
			p.session.Release(ref.Handle, 1)
			done(ref, err)
		})
	}))
	return nil
}

// HandleTake hands over ready items of a queue.
func (p *Peer) HandleTake(request uint32, r wire.TakeRequest) error {
	p.Await(request, p.member.Take(request, r, func(taken wire.Taken, err error) {
		if delete(p.cancels, request); err != nil {
			p.fail(request, err)
		} else {
			p.replyAside(request, len(taken.Keys), len(taken.Keys)*typicalKeySize, wire.TakeReply{Taken: taken}.Frame)
		}
	}))
	return nil
}

// HandleGiveUp undoes the take or offer with this number.
func (p *Peer) HandleGiveUp(request uint32, _ wire.GiveUpRequest) { p.member.Undo(request) }
