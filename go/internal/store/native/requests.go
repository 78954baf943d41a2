package native

import (
	"bytes"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/digest"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// HandleCreate makes a draft, and replies once its memory is ready.
func (p *Peer) HandleCreate(request uint32, r wire.CreateRequest) error {
	_, err := p.allocate(request, r.ID, r.DataSize, r.MetadataSize, func(ref wire.Ref) {
		p.reply(request, wire.CreateReply{Ref: ref}.Frame(p.frame))
	})
	return err
}

// HandlePut creates, fills and seals an object.
func (p *Peer) HandlePut(request uint32, r wire.PutRequest) error {
	contents, pin := r.Contents, r.Pin
	if r.DataSize+r.MetadataSize != int64(len(contents)) {
		return wire.Errorf(wire.InvalidArgument, "a put declares %d and %d bytes but carries %d",
			r.DataSize, r.MetadataSize, len(contents))
	}
	if objects.IsLongCopy(int64(len(contents))) {
		return p.putInSlices(request, r)
	}
	ready, err := p.allocate(request, r.ID, r.DataSize, r.MetadataSize, func(ref wire.Ref) {
		copy(p.Arena.Bytes()[ref.Offset:], contents)
		p.finishPut(request, ref, pin)
	})
	if err == nil && !ready {
		contents = bytes.Clone(contents) // The transport reuses its buffer.
	}
	return err
}

// putInSlices needs no copy of the contents, since they are in a large message.
func (p *Peer) putInSlices(request uint32, r wire.PutRequest) error {
	_, err := p.allocate(request, r.ID, r.DataSize, r.MetadataSize, func(ref wire.Ref) {
		p.beginLongWork()
		p.session.Fill(ref, r.Contents, nil, func() {
			if p.endLongWork() {
				p.finishPut(request, ref, r.Pin)
			}
		})
	})
	return err
}

func (p *Peer) finishPut(request uint32, ref wire.Ref, pin bool) {
	err := p.session.Seal(objects.Seal{Handle: ref.Handle, Pin: pin})
	p.session.Release(ref.Handle, 1)
	p.answer(request, p.ok(), err)
}

// allocate creates a draft, and passes it to the function then once its memory is ready, which may be at
// once.
func (p *Peer) allocate(
	request uint32, id wire.ID, dataSize, metadataSize int64, then func(wire.Ref),
) (ready bool, err error) {
	finish := func(ref wire.Ref, err error) {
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
			finish(ref, wire.Errorf(wire.WaitEnded, "the creation of object %s was cancelled", id))
		})
	}
	return ready, err
}

// HandleSeal publishes a draft.
func (p *Peer) HandleSeal(request uint32, r wire.SealRequest) error {
	return p.acknowledge(request, p.session.Seal(objects.Seal{Handle: r.Handle, Pin: r.Pin}))
}

// HandleAbort discards the draft of an object or of an element.
func (p *Peer) HandleAbort(request uint32, r wire.AbortRequest) error {
	if p.member.Abort(r.Handle) {
		return p.acknowledge(request, nil)
	}
	return p.acknowledge(request, p.session.Abort(r.Handle))
}

// HandleGet takes holds on objects, and waits for them if the client asks.
func (p *Peer) HandleGet(request uint32, r wire.GetRequest) error {
	isMissing := func(id wire.ID) bool { return !p.Table.Contains(id) }
	if len(r.IDs) > objects.SliceSize || r.Wait && slices.ContainsFunc(r.IDs, isMissing) ||
		p.Table.AnySpilled(r.IDs) {
		return p.await(request, r)
	}
	if err := p.Table.CheckHolds(len(r.IDs)); err != nil {
		return err
	}
	frame := p.ok() // Appending each result avoids allocating the slice of a GetReply.
	for _, id := range r.IDs {
		frame = p.session.Get(id).Append(frame)
	}
	p.reply(request, frame)
	return nil
}

// resultSize is how many bytes a reply has for each ID of a get.
var resultSize = len(wire.Result{}.Append(nil))

func (p *Peer) await(request uint32, r wire.GetRequest) error {
	wait, err := p.session.Await(r.IDs, func(results []wire.Result) {
		delete(p.cancels, request)
		p.replyAside(request, len(results), len(results)*resultSize, wire.GetReply{Results: results}.Frame)
	})
	if wait != nil {
		if p.cancels[request] = wait.End; !r.Wait {
			wait.End()
		}
	}
	return err
}

// HandleRelease ends holds on an object.
func (p *Peer) HandleRelease(_ uint32, r wire.ReleaseRequest) {
	if r.Reclaimable {
		p.session.Abandon(r.Handle)
	}
	p.session.Release(r.Handle, r.Count)
	p.member.Released(r.Handle)
}

// HandleContains says whether a sealed object has the ID.
func (p *Peer) HandleContains(request uint32, r wire.ContainsRequest) error {
	p.reply(request, wire.ContainsReply{Found: p.Table.Contains(r.ID)}.Frame(p.frame))
	return nil
}

// HandleDelete removes objects.
func (p *Peer) HandleDelete(request uint32, r wire.DeleteRequest) error {
	p.replyInSlices(request, len(r.IDs), 0, func(frame wire.Frame, step func()) wire.Frame {
		for _, id := range r.IDs {
			p.Table.Delete(id)
			step()
		}
		return frame
	})
	return nil
}

// HandlePin pins or unpins an object.
func (p *Peer) HandlePin(request uint32, r wire.PinRequest) error {
	return p.acknowledge(request, p.Table.Pin(r.ID, r.Pinned))
}

// HandleList describes every object.
func (p *Peer) HandleList(request uint32, _ wire.ListRequest) error {
	// The frame has room to spare, because to grow it would be one long step.
	count, typical := p.Table.Len(), wire.Info{Holders: make([]int32, 1)}
	size := (count + count/16) * len(typical.Append(nil))
	p.replyInSlices(request, count, size, func(frame wire.Frame, step func()) wire.Frame {
		for info := range p.Table.All(step) {
			frame = info.Append(frame)
		}
		return frame
	})
	return nil
}

// HandleAdopt copies another connection's holds, for a process that is about to fork.
func (p *Peer) HandleAdopt(request uint32, r wire.AdoptRequest) error {
	p.Queues.CloseLanesOf(r.Session) // Until then, what it holds in a lane is unknown to the table.
	p.replyInSlices(request, len(r.Handles), 0, func(frame wire.Frame, step func()) wire.Frame {
		if err := p.session.Adopt(r.Session, r.Handles, step); err != nil {
			return wire.ErrorFrame(frame, err)
		}
		return frame
	})
	return nil
}

// HandleReclaim brings back an abandoned draft.
func (p *Peer) HandleReclaim(request uint32, r wire.ReclaimRequest) error {
	ref, err := p.session.Reclaim(r.ID)
	if err == nil {
		p.reply(request, wire.ReclaimReply{Ref: ref}.Frame(p.frame))
	}
	return err
}

// HandleEvict evicts objects, and says how many bytes that freed.
func (p *Peer) HandleEvict(request uint32, r wire.EvictRequest) error {
	p.beginLongWork()
	p.Table.Evict(r.Bytes, func(freed int64) {
		p.sendLongReply(request, wire.EvictReply{Freed: freed}.Frame(nil))
	})
	return nil
}

// HandleSetQuota reserves part of the capacity for the client.
func (p *Peer) HandleSetQuota(request uint32, r wire.SetQuotaRequest) error {
	return p.acknowledge(request, p.session.SetQuota(r.Bytes))
}

// HandleHash replies with an object's digest, which it may first have to compute.
func (p *Peer) HandleHash(request uint32, r wire.HashRequest) error {
	id := r.ID
	handle, err := p.Table.HandleOf(id)
	if err != nil {
		return err
	}
	cancelled := false
	p.startWork(request, func() {
		cancelled = true
		p.finishWork(request)
		p.fail(request, wire.Errorf(wire.WaitEnded, "the hashing of object %s was cancelled", id))
	})
	wanted := func() bool { return !cancelled && !p.closed }
	digest.Ensure(p.Store, []wire.Info{{ID: id, Handle: handle}}, wanted, func() {
		p.finishWork(request)
		if sum, ok := p.Table.Digest(id, handle); ok {
			p.reply(request, wire.HashReply{Digest: sum[:]}.Frame(p.frame))
		} else {
			p.fail(request, wire.Errorf(wire.NotFound, "object %s went while it was being hashed", id))
		}
	})
	return nil
}

// HandleDescribe replies with a summary of the table for people to read.
func (p *Peer) HandleDescribe(request uint32, _ wire.DescribeRequest) error {
	p.reply(request, wire.DescribeReply{Text: []byte(p.Table.String())}.Frame(p.frame))
	return nil
}
