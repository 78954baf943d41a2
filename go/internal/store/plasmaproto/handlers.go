package plasmaproto

import (
	"bytes"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/digest"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func (p *Peer) handle(message protocol.Request) {
	p.replying = true
	if !message.IsLarge() && (message.Kind == createAndSeal || message.Kind == createAndSealBatch) {
		// The request may wait for memory, and the buffer that it arrived in will be reused meanwhile.
		message.Body = bytes.Clone(message.Body)
	}
	if !isBulk(message) {
		r, _ := parseRequest(message.Kind, message.Body) // Receive has checked it.
		p.start(int64(message.Kind), r)
		return
	}
	var r request
	var err error
	parse := func() { r, err = parseRequest(message.Kind, message.Body) }
	p.Table.Aside(protocol.StepsToRead(len(message.Body)), parse, func() {
		switch {
		case p.closed:
		case err != nil:
			p.transport.StopServing(err)
		default:
			p.start(int64(message.Kind), r)
		}
	})
}

func (p *Peer) start(kind int64, r request) {
	b := p.builder
	switch kind {
	case connect:
		p.reply(kind, b.table(p.Table.Capacity()))
	case create:
		p.create(r)
	case createAndSeal, createAndSealBatch:
		p.createAndSeal(r, func(err error) { p.reply(kind, p.builder.table(errorCode(err))) })
	case seal:
		err := p.session.Seal(objects.Seal{Handle: p.holds[r.ids[0]].handle, Digest: r.contents[0].digest})
		p.reply(kind, b.table(b.id(r.ids[0]), errorCode(err)))
	case abort:
		if p.session.Abort(p.holds[r.ids[0]].handle) == nil {
			p.release(r.ids[0])
		}
		p.reply(kind, b.table(b.id(r.ids[0])))
	case get:
		p.get(r.ids, r.number)
	case deleteObjects:
		p.delete(r.ids)
	case contains:
		var present int32
		if p.Table.Contains(r.ids[0]) {
			present = 1
		}
		p.reply(kind, b.table(b.id(r.ids[0]), present))
	case list:
		p.list()
	case evict:
		p.Table.Evict(r.number, func(freed int64) { p.reply(kind, p.builder.table(freed)) })
	case setOptions:
		p.reply(kind, b.table(errorCode(p.session.SetQuota(r.number))))
	case debugString:
		p.reply(kind, b.table(b.CreateString(p.Table.String())))
	case refreshLRU:
		p.Table.InSlices(len(r.ids), func(step func()) {
			for _, id := range r.ids {
				p.Table.Refresh(id)
				step()
			}
			p.reply(kind, p.builder.table())
		})
	}
}

func (p *Peer) delete(ids []wire.ID) {
	codes := make([]int32, len(ids))
	p.Table.InSlices(len(ids), func(step func()) {
		for i, id := range ids {
			codes[i] = deletionCodes[p.Table.Delete(id)]
			step()
		}
		p.replyAside(deleteObjects, len(ids), func(b builder) offset {
			return b.table(int32(len(codes)), b.ids(ids), vector(b, codes, 4, b.PrependInt32))
		}, nil)
	})
}

func (p *Peer) list() {
	var infos []wire.Info
	var digests []objects.Digest
	count := p.Table.Len()
	allocate := func() {
		room := count + count/16 // To grow them would be one long step.
		infos, digests = make([]wire.Info, 0, room), make([]objects.Digest, 0, room)
	}
	reply := func(step func()) {
		for _, info := range infos {
			digests = append(digests, digestOf(p.Table, info))
			step()
		}
		p.replyAside(list, len(infos), func(b builder) offset { return b.listing(infos, digests) }, nil)
	}
	p.Table.Aside(count, allocate, func() {
		p.Table.InSlices(count, func(step func()) {
			infos = slices.AppendSeq(infos, p.Table.All(step))
			wanted := func() bool { return !p.closed }
			digest.Ensure(p.Store, infos, wanted, func() { p.Table.InSlices(len(infos), reply) })
		})
	})
}
