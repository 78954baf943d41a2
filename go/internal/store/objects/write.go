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
	mayWait := !unnamed && r.Eviction != EvictNothing && (quota == nil || size <= quota.limit)
	applies := mayWait && t.mustApply(size)
	evictsSlowly := !applies && quota == nil && t.mustEvictSlowly(size, r)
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
	if applies {
		s.hold(o)
		t.apply(o, func(err error) { s.finishPreparing(o, err, onReady) })
		return o.Ref, false, nil
	}
	if evictsSlowly {
		s.hold(o)
		t.evictFor(o, r.Eviction, func(prepare func() error, err error) {
			t.admitDraft(applicant{o, func(err error) { s.finishPreparing(o, err, onReady) }}, prepare, err)
		})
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

// mustEvictSlowly reports whether evictions can make room for the request, but are long work.
func (t *Table) mustEvictSlowly(size int64, r Request) bool {
	t.reportShortage(size)
	return t.evictsSlowly(t.toEvict(size, r.Eviction)) && size <= t.Room() && t.CheckBookkeeping(r.Bookkeeping) == nil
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

// A Seal says how to seal an object.
type Seal struct {
	Handle wire.Handle
	Pin    bool
	Digest *Digest // It is nil unless the client has computed it.
}

// Seal publishes the session's drafts, and answers the waits for them. The session keeps its holds. If one of
// them is not a draft of this session, it fails and seals none. No draft may be named twice.
func (s *Session) Seal(seals ...Seal) error {
	all := make([]*object, 0, 1)
	for _, seal := range seals {
		o, err := s.ownDraft(seal.Handle)
		if err != nil {
			return err
		}
		if o.preparing {
			return status.Errorf(status.FailedPrecondition, "object %s is still being created", o.id)
		}
		all = append(all, o)
	}
	for i, o := range all {
		o.state, o.writer, o.pinned, o.sealedAt = sealed, nil, seals[i].Pin, time.Now().UnixNano()
		if digest := seals[i].Digest; digest != nil {
			o.digest, o.hasDigest = *digest, true
		}
	}
	s.table.announce(false, all...)
	for _, o := range all {
		s.table.wake(o)
	}
	return nil
}

// Abort discards one of the session's drafts and frees its ID. The session keeps its hold, so the memory is
// not reused yet. It fails if handle is not a draft of this session.
func (s *Session) Abort(handle wire.Handle) error {
	o, err := s.ownDraft(handle)
	if err == nil {
		s.table.remove(o)
	}
	return err
}

func (s *Session) ownDraft(handle wire.Handle) (*object, error) {
	o := s.holds[handle].object
	switch {
	case o == nil:
		return nil, status.Errorf(status.NotFound, "this connection does not hold handle %d", handle)
	case o.unnamed:
		return nil, status.Errorf(status.FailedPrecondition, "handle %d belongs to a staging area or barrier", handle)
	case o.state == sealed:
		return nil, status.Errorf(status.FailedPrecondition, "object %s is already sealed", o.id)
	case o.state != draft:
		return nil, status.Errorf(status.FailedPrecondition, "object %s was aborted", o.id)
	case o.writer != s:
		return nil, status.Errorf(status.FailedPrecondition, "object %s was created by another process", o.id)
	}
	return o, nil
}
