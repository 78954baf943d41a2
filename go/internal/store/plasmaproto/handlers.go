package plasmaproto

import (
	"bytes"
	"math"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/digest"
	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/protocol"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func (p *Peer) handle(message protocol.Request) {
	if message.Kind == createAndSeal || message.Kind == createAndSealBatch {
		// The request may wait for memory, and the buffer that it arrived in will be reused meanwhile.
		message.Body = bytes.Clone(message.Body)
	}
	r, _ := parseRequest(message.Kind, message.Body) // Receive has checked it.
	kind, b := int64(message.Kind), p.builder
	p.replying = true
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
		codes := make([]int32, len(r.ids))
		for i, id := range r.ids {
			codes[i] = deletionCodes[p.Table.Delete(id)]
		}
		p.reply(kind, b.table(int32(len(codes)), b.ids(r.ids), vector(b, codes, 4, b.PrependInt32)))
	case contains:
		var present int32
		if p.Table.Contains(r.ids[0]) {
			present = 1
		}
		p.reply(kind, b.table(b.id(r.ids[0]), present))
	case list:
		p.Table.InSlices(p.Table.Len(), func(step func()) {
			infos := slices.AppendSeq(make([]wire.Info, 0, p.Table.Len()), p.Table.All(step))
			reply := func() { p.reply(kind, b.listing(p.Table, infos)) }
			digest.Ensure(p.Store, infos, func() bool { return !p.closed }, reply)
		})
	case evict:
		p.reply(kind, b.table(p.Table.Evict(r.number)))
	case setOptions:
		p.reply(kind, b.table(errorCode(p.session.SetQuota(r.number))))
	case debugString:
		p.reply(kind, b.table(b.CreateString(p.Table.String())))
	case refreshLRU:
		for _, id := range r.ids {
			p.Table.Refresh(id)
		}
		p.reply(kind, b.table())
	}
}

// creation returns the store's request to create the i-th object.
func (r request) creation(i int) objects.Request {
	c := r.contents[i]
	return objects.Request{ID: r.ids[i], DataSize: c.dataSize, MetadataSize: c.metadataSize, Eviction: r.eviction}
}

func (p *Peer) create(r request) {
	id := r.ids[0]
	finish := func(ref wire.Ref, err error) {
		b := p.builder
		if err != nil {
			p.reply(create, b.table(b.id(id), spec{}, errorCode(err)))
			return
		}
		p.hold(id, ref.Handle)
		s := p.specOf(ref)
		p.replyWithSegments([]int32{s.segment}, func() {
			p.reply(create, b.table(b.id(id), s, nil, s.segment, p.announcedSize(s.segment)))
		})
	}
	if r.device != 0 {
		finish(wire.Ref{}, status.ResourceExhausted)
	} else if ref, ready, err := p.session.Create(r.creation(0), finish); ready || err != nil {
		finish(ref, err)
	}
}

// createAndSeal stores all the objects or none.
func (p *Peer) createAndSeal(r request, done func(error)) {
	if err := p.checkBatch(r); err != nil {
		done(err)
		return
	}
	var seals []objects.Seal
	fill := func(ref wire.Ref, err error) error {
		if err == nil {
			c, memory := r.contents[len(seals)], p.Arena.Bytes()[ref.Offset:]
			copy(memory[copy(memory, c.data):], c.metadata)
			seals = append(seals, objects.Seal{Handle: ref.Handle, Digest: c.digest})
		}
		return err
	}
	var proceed func(error)
	proceed = func(err error) {
		for err == nil && len(seals) < len(r.ids) {
			resume := func(ref wire.Ref, err error) { proceed(fill(ref, err)) }
			ref, ready, createErr := p.session.Create(r.creation(len(seals)), resume)
			if !ready && createErr == nil {
				return
			}
			err = fill(ref, createErr)
		}
		if err == nil {
			err = p.session.Seal(seals...)
		}
		for _, s := range seals {
			p.session.Release(s.Handle, 1)
		}
		done(err)
	}
	proceed(nil)
}

// checkBatch refuses a batch that would fail part of the way through, before it has evicted anything.
func (p *Peer) checkBatch(r request) error {
	seen := map[wire.ID]bool{}
	for _, id := range r.ids {
		if seen[id] || p.Table.CheckUnused(id) != nil {
			return status.AlreadyExists
		}
		seen[id] = true
	}
	return p.session.CheckRoom(r.size(), r.eviction)
}

func (p *Peer) get(ids []wire.ID, timeoutMs int64) {
	wait, err := p.session.Await(ids, func(results []wire.Result) { p.answerGet(ids, results) })
	switch {
	case err != nil: // The reply cannot carry an error, and to call the objects missing would be wrong.
		p.transport.Hangup()
	case wait == nil || timeoutMs == -1:
	case timeoutMs <= 0:
		wait.End()
	default:
		stopped := false
		timeout := time.Duration(min(timeoutMs, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
		timer := time.AfterFunc(timeout, func() {
			p.Loop.Post(func() {
				if !stopped {
					wait.End()
				}
			})
		})
		p.stopTimer = func() {
			stopped = true
			timer.Stop()
		}
	}
}

func (p *Peer) answerGet(ids []wire.ID, results []wire.Result) {
	p.stopTimer()
	specs := make([]spec, len(ids))
	var segments []int32
	for i, result := range results {
		if result.Presence != wire.Found {
			specs[i].DataSize = -1
			continue
		}
		p.hold(ids[i], result.Handle)
		if specs[i] = p.specOf(result.Ref); !slices.Contains(segments, specs[i].segment) {
			segments = append(segments, specs[i].segment)
		}
	}
	p.replyWithSegments(segments, func() {
		b := p.builder
		sizes := vector(b, segments, 8, func(segment int32) { b.PrependInt64(p.announcedSize(segment)) })
		p.reply(get, b.table(b.ids(ids), vector(b, specs, specSize, b.prependSpec),
			vector(b, segments, 4, b.PrependInt32), sizes, b.CreateVectorOfTables(nil)))
	})
}
