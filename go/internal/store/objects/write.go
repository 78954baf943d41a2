package objects

import (
	"math"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// A Request describes an object to create.
type Request struct {
	ID                     ID
	DataSize, MetadataSize int64
	Eviction               Eviction
	// Freed, if set, makes an object with no ID, which lasts while it is held. It is called then.
	Freed func()
}

// Create makes an unsealed object, evicting others if it must, and holds it once.
//
// If ready is false, its memory is still being prepared, and backed is called later unless the
// object has been released or aborted by then. If backed gets an error, the object is gone.
func (s *Session) Create(r Request, backed func(Ref, error)) (ref Ref, ready bool, err error) {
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
	if err := t.makeRoom(size, r.Eviction, quota); err != nil {
		t.totals.Refusals++
		return ref, false, err
	}
	offset, back, err := t.memory.Allocate(size)
	if err != nil {
		return ref, false, err
	}
	t.lastHandle++
	o := &object{
		Ref:       Ref{t.lastHandle, offset, r.DataSize, r.MetadataSize},
		id:        r.ID,
		writer:    s,
		backing:   back != nil,
		createdAt: time.Now().UnixNano(),
	}
	if o.unnamed = unnamed; unnamed {
		t.onFree[o.Handle] = r.Freed
	} else {
		t.objects.add(o)
		t.evicted.forget(o.id)
	}
	t.used += size
	t.totals.Writes++
	t.totals.WrittenBytes += size
	t.joinQuota(quota, o)
	s.hold(o)
	if o.backing {
		t.background(back, func(err error) { s.finishBacking(o, err, backed) })
	}
	return o.Ref, !o.backing, nil
}

// CheckUnused returns an error if an object has this ID.
func (t *Table) CheckUnused(id ID) error {
	o, detail := t.objects.get(id), ""
	switch {
	case o == nil:
		return nil
	case o.state == created:
		detail = ", unsealed"
	case o.doomed:
		detail = ": it was deleted, but a client still holds it"
	}
	return status.Errorf(status.AlreadyExists, "object %s already exists%s", o.id, detail)
}

func (s *Session) finishBacking(o *object, err error, backed func(Ref, error)) {
	wanted := o.state == created
	o.backing = false
	if err != nil { // Memory has taken the range back.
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
	s.table.settle(o)
	if !wanted {
		return
	}
	if err != nil {
		s.Release(o.Handle, math.MaxUint64)
	}
	backed(o.Ref, err)
}

// A Seal says how to seal an object.
type Seal struct {
	Handle Handle
	Pin    bool
	Digest *Digest // If the client has computed it.
}

// Seal makes the session's unsealed objects readable, all or none, and answers the waits for them.
// The holds stay. No object may be named twice.
func (s *Session) Seal(seals ...Seal) error {
	all := make([]*object, 0, 1)
	for _, seal := range seals {
		o, err := s.unsealed(seal.Handle)
		if err != nil {
			return err
		}
		if o.backing {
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

// Abort frees the ID of the session's unsealed object. The hold stays, and with it the memory.
func (s *Session) Abort(handle Handle) error {
	o, err := s.unsealed(handle)
	if err == nil {
		s.table.remove(o)
	}
	return err
}

func (s *Session) unsealed(handle Handle) (*object, error) {
	o := s.holds[handle].object
	switch {
	case o == nil:
		return nil, status.Errorf(status.NotFound, "this connection does not hold handle %d", handle)
	case o.unnamed:
		return nil, status.Errorf(status.FailedPrecondition, "handle %d belongs to a staging area or barrier", handle)
	case o.state == sealed:
		return nil, status.Errorf(status.FailedPrecondition, "object %s is already sealed", o.id)
	case o.state != created:
		return nil, status.Errorf(status.FailedPrecondition, "object %s was aborted", o.id)
	case o.writer != s:
		return nil, status.Errorf(status.FailedPrecondition, "object %s was created by another process", o.id)
	}
	return o, nil
}
