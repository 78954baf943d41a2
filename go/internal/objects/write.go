package objects

import (
	"math"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/status"
)

// Create makes an unsealed object, evicting others if it must, and holds it once.
//
// If ready is false, its memory is still being prepared, and backed is called later unless the
// object has been released or aborted by then. If backed gets an error, the object is gone.
func (s *Session) Create(id ID, dataSize, metadataSize int64, backed func(Ref, error)) (ref Ref, ready bool, err error) {
	t := s.table
	if dataSize < 0 || metadataSize < 0 || dataSize > math.MaxInt64-metadataSize {
		return ref, false, status.Errorf(status.InvalidArgument,
			"an object cannot have %d bytes of data and %d of metadata", dataSize, metadataSize)
	}
	if existing := t.objects[id]; existing != nil {
		return ref, false, errExists(existing)
	}
	size := dataSize + metadataSize
	if err := t.makeRoom(size); err != nil {
		return ref, false, err
	}
	offset, back, err := t.memory.Allocate(size)
	if err != nil {
		return ref, false, err
	}
	t.lastHandle++
	o := &object{
		Ref:       Ref{t.lastHandle, offset, dataSize, metadataSize},
		id:        id,
		writer:    s,
		backing:   back != nil,
		createdAt: time.Now().UnixNano(),
	}
	t.objects[id] = o
	t.used += size
	t.evicted.forget(id)
	s.hold(o)
	if o.backing {
		t.background(back, func(err error) { s.finishBacking(o, err, backed) })
	}
	return o.Ref, !o.backing, nil
}

func errExists(o *object) error {
	detail := ""
	if o.state == created {
		detail = ", unsealed"
	} else if o.doomed {
		detail = ": it was deleted, but a client still holds it"
	}
	return status.Errorf(status.AlreadyExists, "object %s already exists%s", o.id, detail)
}

func (s *Session) finishBacking(o *object, err error, backed func(Ref, error)) {
	wanted := o.state == created
	o.backing = false
	if err != nil { // Memory has taken the range back.
		s.table.used -= o.Size()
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

// Seal makes the session's unsealed object readable and answers the waits for it. The hold stays.
func (s *Session) Seal(handle Handle, pin bool) error {
	o, err := s.unsealed(handle)
	if err != nil {
		return err
	}
	if o.backing {
		return status.Errorf(status.FailedPrecondition, "object %s is still being created", o.id)
	}
	o.state, o.writer, o.pinned, o.sealedAt = sealed, nil, pin, time.Now().UnixNano()
	s.table.wake(o)
	return nil
}

// Abort frees the ID of the session's unsealed object. The hold stays, and with it the memory.
func (s *Session) Abort(handle Handle) error {
	o, err := s.unsealed(handle)
	if err == nil {
		s.table.unlink(o)
	}
	return err
}

func (s *Session) unsealed(handle Handle) (*object, error) {
	o := s.holds[handle].object
	switch {
	case o == nil:
		return nil, status.Errorf(status.NotFound, "this connection does not hold handle %d", handle)
	case o.state == sealed:
		return nil, status.Errorf(status.FailedPrecondition, "object %s is already sealed", o.id)
	case o.state == removed:
		return nil, status.Errorf(status.FailedPrecondition, "object %s was aborted", o.id)
	case o.writer != s:
		return nil, status.Errorf(status.FailedPrecondition, "object %s was created by another process", o.id)
	}
	return o, nil
}
