package objects

import (
	"math"
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Request describes an object to create.
type Request struct {
	ID                     wire.ID
	DataSize, MetadataSize int64
	Eviction               Eviction
	// If Freed is set, the object has no ID, and lasts only while it is held. Freed is called when its memory
	// is freed.
	Freed func()
	// Bookkeeping is how many bytes of heap the caller keeps for an object with no ID, until it is freed.
	Bookkeeping int64
}

// Create makes a draft, evicting other objects if it must, and holds it once. It fails with InvalidArgument
// for a bad size, AlreadyExists if the ID is taken, and ResourceExhausted if there is no room.
//
// If ready is false, the draft's memory is still being prepared, and only the ref's handle is final. onReady is
// then called later, unless the draft has been released or aborted meanwhile.
// If onReady gets an error, the draft is gone.
func (s *Session) Create(r Request, onReady func(wire.Ref, error)) (ref wire.Ref, ready bool, err error) {
	t := s.table
	if r.DataSize < 0 || r.MetadataSize < 0 || r.DataSize > math.MaxInt64-r.MetadataSize {
		return ref, false, wire.Errorf(wire.InvalidArgument,
			"an object cannot have %d bytes of data and %d of metadata", r.DataSize, r.MetadataSize)
	}
	unnamed, quota := r.Freed != nil, s.quota
	if unnamed {
		quota = nil
	} else if err := t.CheckUnused(r.ID); err != nil {
		return ref, false, err
	} else {
		s.discardAbandoned(r.ID)
	}
	if err := t.checkCreate(r, quota); err != nil {
		t.totals.Refusals++
		return ref, false, err
	}
	leaving := len(quota.overflow(r.DataSize + r.MetadataSize))
	o := s.newDraft(r)
	if t.joinQuota(quota, o); r.Eviction == EvictNothing {
		quota = nil // It may stay over its limit, as in Plasma.
	}
	finish := func(err error) { s.finishPreparing(o, err, onReady) }
	admitted := func(prepare func() error, err error) {
		if o.spilled = err != nil; prepare != nil {
			t.background(prepare, finish)
		} else {
			finish(err)
		}
	}
	if leaving <= SliceSize {
		if t.trimQuota(quota, func() {}); t.admitsAtOnce(o, r.Eviction) {
			return s.admitAtOnce(o, r.Eviction, finish)
		}
	}
	t.InSlices(leaving, func(step func()) {
		t.trimQuota(quota, step)
		t.apply(applicant{object: o, policy: r.Eviction, admitted: admitted})
	})
	return o.Ref, false, nil
}

// newDraft returns a draft that has no memory yet, and holds it.
func (s *Session) newDraft(r Request) *object {
	t := s.table
	t.lastHandle++
	o := &object{
		Ref: wire.Ref{Handle: t.lastHandle, DataSize: r.DataSize, MetadataSize: r.MetadataSize},
		id:  r.ID, writer: s, unnamed: r.Freed != nil, spilled: true, preparing: true, createdAt: time.Now().UnixNano(),
	}
	if o.unnamed {
		t.unnamed[o.Handle] = unnamedRecord{r.Freed, r.Bookkeeping}
		t.records.used += r.Bookkeeping
	} else {
		t.objects.add(o)
	}
	s.hold(o)
	return o
}

// admitAtOnce has the results of Create. finish is called only if the draft's pages have to be prepared.
func (s *Session) admitAtOnce(o *object, policy Eviction, finish func(error)) (_ wire.Ref, ready bool, _ error) {
	t := s.table
	t.evictSlice(t.toEvict(o.Size(), policy))
	prepare, err := t.giveMemory(o)
	if o.spilled, o.preparing = err != nil, prepare != nil; err != nil {
		s.Release(o.Handle, 1)
		return wire.Ref{}, false, err
	}
	if o.preparing {
		t.background(prepare, finish)
	} else {
		t.countWrite(o)
	}
	t.spillAhead()
	return o.Ref, !o.preparing, nil
}

func (t *Table) countWrite(o *object) {
	t.totals.Writes++
	t.totals.WrittenBytes += o.Size()
	if !o.unnamed {
		t.evicted.forget(o.id)
	}
}

// Fill copies data and metadata into one of the session's drafts, and then calls then, at once or later. If the draft
// has gone by then, so that its memory may be another's, the copy stops there.
func (s *Session) Fill(ref wire.Ref, data, metadata []byte, then func()) {
	t := s.table
	t.InSlices((len(data)+len(metadata))/bytesPerStep, func(step func()) {
		defer then()
		to := t.memory.Bytes()[ref.Offset:][:len(data)+len(metadata)]
		for _, part := range [...][]byte{data, metadata} {
			for piece := range slices.Chunk(part, bytesPerStep) {
				if _, err := s.ownDraft(ref.Handle); err != nil {
					return
				}
				to = to[copy(to, piece):]
				step()
			}
		}
	})
}

// CheckUnused fails with AlreadyExists if an object has this ID.
func (t *Table) CheckUnused(id wire.ID) error {
	o, detail := t.objects.get(id), ""
	switch {
	case o == nil:
		return nil
	case o.state == draft:
		detail = ", unsealed"
	case o.pendingDelete:
		detail = ": it was deleted, but a client still holds it"
	}
	return wire.Errorf(wire.AlreadyExists, "object %s already exists%s", o.id, detail)
}

func (s *Session) finishPreparing(o *object, err error, onReady func(wire.Ref, error)) {
	wanted := o.state == draft
	o.preparing = false
	if err == nil {
		s.table.countWrite(o)
	} else if s.table.totals.Refusals++; !o.spilled {
		o.spilled = true
		s.table.countMemory(o, -1) // Memory has already freed the range.
	}
	s.table.restoreInvariants(o)
	if !wanted {
		return
	}
	if err != nil {
		s.Release(o.Handle, math.MaxUint64)
	}
	onReady(o.Ref, err)
}
