package objects

import (
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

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
			return wire.Errorf(wire.FailedPrecondition, "object %s is still being created", o.id)
		}
		all = append(all, o)
	}
	for i, o := range all {
		o.state, o.writer, o.pinned, o.sealedAt = sealed, nil, seals[i].Pin, time.Now().UnixNano()
		if digest := seals[i].Digest; digest != nil {
			o.digest = *digest
		}
	}
	s.table.announce(false, all...)
	for _, o := range all {
		s.table.wake(o)
	}
	return nil
}

// SealBatch is Seal for any number of drafts, which the caller must know to be ready. It calls step for each: see
// InSlices. Others may see the first objects before the last, but all are sealed even if the session closes meanwhile.
func (s *Session) SealBatch(seals []Seal, step func()) error {
	s.sealing = true
	defer func() { s.sealing = false }()
	for part := range slices.Chunk(seals, SliceSize) {
		if err := s.Seal(part...); err != nil {
			return err
		}
		for range part {
			step()
		}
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
		return nil, wire.Errorf(wire.NotFound, "this connection does not hold handle %d", handle)
	case o.unnamed:
		return nil, wire.Errorf(wire.FailedPrecondition, "handle %d belongs to a staging area or barrier", handle)
	case o.state == sealed:
		return nil, wire.Errorf(wire.FailedPrecondition, "object %s is already sealed", o.id)
	case o.state != draft:
		return nil, wire.Errorf(wire.FailedPrecondition, "object %s was aborted", o.id)
	case o.writer != s:
		return nil, wire.Errorf(wire.FailedPrecondition, "object %s was created by another process", o.id)
	}
	return o, nil
}
