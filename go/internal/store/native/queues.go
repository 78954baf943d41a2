package native

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/transport/queuewire"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// waiting records how to cancel a request, unless it needs no cancelling.
func (p *Peer) waiting(request uint32, cancel queues.Cancel) error {
	if cancel != nil {
		p.cancels[request] = cancel
	}
	return nil
}

func (p *Peer) open(request uint32, body wire.Reader) error {
	spec, complete := queuewire.ReadSpec(&body), body.Bool()
	if body.Err() != nil {
		return body.Err()
	}
	return p.waiting(request, p.member.Open(spec, complete, func(known queues.Spec, err error) {
		p.answer(request, queuewire.AppendSpec(p.ok(), known), err)
	}))
}

// offer also commits, if the request carries the data.
func (p *Peer) offer(request uint32, body wire.Reader) error {
	spec, offer, data := queuewire.ReadSpec(&body), queuewire.ReadOffer(&body), bytes.Clone(body.Rest())
	if body.Err() != nil {
		return body.Err()
	}
	if len(data) != 0 && (int64(len(data)) != offer.DataSize || len(data) > wire.InlineLimit) {
		return status.Errorf(status.InvalidArgument, "an offer declares %d bytes but carries %d", offer.DataSize, len(data))
	}
	return p.waiting(request, p.member.Offer(spec, request, offer, func(ref objects.Ref, err error) {
		if err == nil {
			memory := p.Arena.Bytes()[ref.Offset:]
			copy(memory, data)
			copy(memory[ref.DataSize:], offer.Metadata)
			if len(data) != 0 {
				err = p.member.Commit(ref.Handle)
				p.session.Release(ref.Handle, 1)
			}
		}
		p.answer(request, p.ok().Ref(ref), err)
	}))
}

func (p *Peer) commit(request uint32, body wire.Reader) error {
	handle := body.Handle()
	if body.Err() != nil {
		return body.Err()
	}
	return p.acknowledge(request, p.member.Commit(handle))
}

func (p *Peer) take(request uint32, body wire.Reader) error {
	spec, take := queuewire.ReadSpec(&body), queuewire.ReadTake(&body)
	if body.Err() != nil {
		return body.Err()
	}
	return p.waiting(request, p.member.Take(spec, request, take, func(taken queues.Taken, err error) {
		p.answer(request, queuewire.AppendTaken(p.ok(), taken), err)
	}))
}

func (p *Peer) control(request uint32, body wire.Reader) error {
	spec, action, producer, text := queuewire.ReadSpec(&body), queues.Action(body.U8()), body.U64(), body.Text()
	if body.Err() != nil {
		return body.Err()
	}
	return p.waiting(request, p.member.Control(spec, action, producer, text, func(a, b int64, err error) {
		p.answer(request, p.ok().I64(a).I64(b), err)
	}))
}
