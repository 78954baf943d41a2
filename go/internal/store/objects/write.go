package objects

import (
	"math"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/status"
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
		return ref, false, status.Errorf(status.InvalidArgument,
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
	size := r.DataSize + r.MetadataSize
	mayWait := !unnamed && r.Eviction != EvictNothing && quota.allows(size)
	applies := mayWait && t.mustApply(size)
	evictsSlowly := !applies && t.mustEvictSlowly(size, r, quota)
	var offset int64
	var prepare func() error
	if !applies && !evictsSlowly {
		if err := t.makeRoom(size, r.Bookkeeping, r.Eviction, quota); err != nil {
			t.totals.Refusals++
			return ref, false, err
		}
		if offset, prepare, err = t.memory.Allocate(size); err != nil {
			return ref, false, err
		}
	}
	t.lastHandle++
	o := &object{
		Ref:       wire.Ref{Handle: t.lastHandle, Offset: offset, DataSize: r.DataSize, MetadataSize: r.MetadataSize},
		id:        r.ID,
		writer:    s,
		preparing: prepare != nil,
		createdAt: time.Now().UnixNano(),
	}
	if o.unnamed = unnamed; unnamed {
		t.unnamed[o.Handle] = unnamedRecord{r.Freed, r.Bookkeeping}
	} else {
		t.objects.add(o)
		t.evicted.forget(o.id)
	}
	t.totals.Writes++
	t.totals.WrittenBytes += size
	if applies || evictsSlowly {
		o.spilled, o.preparing = true, true // It has no memory yet.
		s.hold(o)
		finish := func(err error) { s.finishPreparing(o, err, onReady) }
		if applies {
			t.apply(o, finish)
		} else {
			admit := func(prepare func() error, err error) { t.admitDraft(applicant{o, finish}, prepare, err) }
			t.joinQuota(quota, o)
			t.trimQuota(quota, func() { t.evictFor(o, r.Eviction, admit) })
		}
		t.Record(r.Bookkeeping)
		return o.Ref, false, nil
	}
	t.used += size
	t.Record(objectCost + r.Bookkeeping)
	t.joinQuota(quota, o)
	s.hold(o)
	if o.preparing {
		t.background(prepare, func(err error) { s.finishPreparing(o, err, onReady) })
	}
	t.spillAhead()
	return o.Ref, !o.preparing, nil
}

// Fill copies data and metadata into one of the session's drafts, and then calls then, at once or later. If the draft
// has gone by then, so that its memory may be another's, the copy stops there.
func (s *Session) Fill(ref wire.Ref, data, metadata []byte, then func()) {
	t := s.table
	copyPart := func(offset int64, part []byte, then func()) {
		source := func() []byte {
			if _, err := s.ownDraft(ref.Handle); err != nil {
				return nil
			}
			return part
		}
		t.copyInSlices(t.memory.Bytes()[offset:][:len(part)], source, func(bool) { then() })
	}
	copyPart(ref.Offset, data, func() { copyPart(ref.Offset+int64(len(data)), metadata, then) })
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
	return status.Errorf(status.AlreadyExists, "object %s already exists%s", o.id, detail)
}

func (s *Session) finishPreparing(o *object, err error, onReady func(wire.Ref, error)) {
	wanted := o.state == draft
	o.preparing = false
	if err != nil { // Memory has already freed the range, so the object must count as empty.
		s.table.leaveQuota(o)
		s.table.used -= o.Size()
		s.table.totals.Refusals++
		for _, holder := range s.table.sessions {
			if holder.Holds(o.Handle) {
				holder.heldBytes -= o.Size()
			}
		}
		o.DataSize, o.MetadataSize = 0, 0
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
