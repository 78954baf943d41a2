package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Abandon aborts a draft but keeps its contents, so that the writer can bring it back with Reclaim until it
// is evicted. It does nothing unless the session could seal the draft.
//
// Python aborts a draft when its buffer is collected, yet programs written for Plasma often drop the buffer
// just before they seal.
func (s *Session) Abandon(handle wire.Handle) {
	o, err := s.ownDraft(handle)
	if err != nil || o.preparing || o.pendingDelete {
		return
	}
	if s.abandoned == nil {
		s.abandoned = map[wire.ID]*object{}
	}
	s.table.objects.remove(o)
	o.state, s.abandoned[o.id] = abandoned, o
}

// Reclaim turns an abandoned object back into a draft, and holds it once. It fails with NotFound if the
// session has no such object, and with AlreadyExists if another object has taken the ID.
func (s *Session) Reclaim(id wire.ID) (wire.Ref, error) {
	o := s.abandoned[id]
	if o == nil {
		return wire.Ref{}, wire.Errorf(wire.NotFound,
			"this client is not writing object %s: it never created it, has sealed or aborted it, "+
				"or dropped its buffer and lost it to eviction", id)
	}
	if err := s.table.CheckUnused(id); err != nil {
		return wire.Ref{}, err
	}
	delete(s.abandoned, id)
	o.state = draft
	s.table.objects.add(o)
	s.hold(o)
	return o.Ref, nil
}

func (s *Session) discardAbandoned(id wire.ID) {
	if o := s.abandoned[id]; o != nil {
		s.table.remove(o)
		s.table.restoreInvariants(o)
	}
}
