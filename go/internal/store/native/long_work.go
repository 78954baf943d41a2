package native

import (
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// This file decodes large requests and builds large replies without stalling other clients. The client's own further
// requests wait meanwhile, so that they keep their order.

func (p *Peer) beginLongWork() { p.longWork++ }

// endLongWork reports whether the client is still there.
func (p *Peer) endLongWork() bool {
	if p.longWork--; !p.closed {
		p.Resume()
	}
	return !p.closed
}

// handleLarge starts a large request, and reports false if its kind has no long lists to decode.
func (p *Peer) handleLarge(r protocol.Request) bool {
	switch r.Kind {
	case wire.KindOfGet:
		decodeAside(p, r, wire.ReadGetRequest, p.HandleGet)
	case wire.KindOfDelete:
		decodeAside(p, r, wire.ReadDeleteRequest, p.HandleDelete)
	case wire.KindOfAdopt:
		decodeAside(p, r, wire.ReadAdoptRequest, p.HandleAdopt)
	case wire.KindOfOffer:
		decodeAside(p, r, wire.ReadOfferRequest, p.HandleOffer)
	case wire.KindOfRemove:
		decodeAside(p, r, wire.ReadRemoveRequest, func(number uint32, request wire.RemoveRequest) error {
			p.member.Remove(number, request, func(reply wire.RemoveReply, err error) { p.Answer(number, reply, err) })
			return nil
		})
	default:
		return false
	}
	return true
}

func decodeAside[R any](p *Peer, r protocol.Request, read func(*wire.Reader) R, handle func(uint32, R) error) {
	var request R
	var start func()
	body := wire.NewReader(r.Body)
	start = func() {
		if p.namesBusyQueue(r) {
			p.Loop.AfterNextRound(start)
			return
		}
		if !p.endLongWork() {
			return
		}
		err := body.Err()
		if err == nil {
			err = handle(r.Number, request)
		}
		if err != nil {
			p.fail(r.Number, err)
		}
	}
	p.beginLongWork()
	p.Table.Aside(protocol.StepsToRead(len(r.Body)), func() { request = read(&body) }, start)
}

// replyAside answers a request with the frame that encode makes, of about size bytes and in about count steps. encode
// must not touch the store.
func (p *Peer) replyAside(request uint32, count, size int, encode func(buffer []byte) wire.Frame) {
	if count <= objects.SliceSize {
		p.reply(request, encode(p.frame))
		return
	}
	var frame wire.Frame
	p.beginLongWork()
	build := func() { frame = encode(make([]byte, 0, wire.HeaderSize+size)) }
	p.Table.Aside(count, build, func() { p.sendLongReply(request, frame) })
}

// replyInSlices answers a request with the frame that work extends by about size bytes, in about count steps.
func (p *Peer) replyInSlices(request uint32, count, size int, work func(wire.Frame, func()) wire.Frame) {
	if count <= objects.SliceSize {
		p.reply(request, work(p.ok(), func() {}))
		return
	}
	var buffer []byte
	p.beginLongWork()
	p.Table.Aside(count, func() { buffer = make([]byte, 0, wire.HeaderSize+size) }, func() {
		p.Table.InSlices(count, func(step func()) {
			p.sendLongReply(request, work(wire.NewFrame(buffer, uint32(wire.OK)), step))
		})
	})
}

func (p *Peer) sendLongReply(request uint32, frame wire.Frame) {
	if p.endLongWork() {
		p.transport.SendOwned(frame.Finish(request))
	}
}
