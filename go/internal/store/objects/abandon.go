package objects

import "github.com/tfplasma/tfplasma/go/internal/transport/status"

// Abandon is an abort that the writer may take back with Reclaim, until the object is evicted.
//
// Python aborts an object when its buffer is collected, yet programs written for Plasma often drop
// the buffer just before they seal. It does nothing unless the session may seal the object.
func (s *Session) Abandon(handle Handle) {
	o, err := s.unsealed(handle)
	if err != nil || o.backing || o.doomed {
		return
	}
	if s.abandoned == nil {
		s.abandoned = map[ID]*object{}
	}
	s.table.objects.remove(o)
	o.state, s.abandoned[o.id] = abandoned, o
}

// Reclaim gives an abandoned object its ID back, and holds it once.
func (s *Session) Reclaim(id ID) (Ref, error) {
	o := s.abandoned[id]
	if o == nil {
		return Ref{}, status.Errorf(status.NotFound,
			"this client is not writing object %s: it never created it, has sealed or aborted it, or dropped its buffer and lost it to eviction", id)
	}
	if err := s.table.CheckUnused(id); err != nil {
		return Ref{}, err
	}
	delete(s.abandoned, id)
	o.state = created
	s.table.objects.add(o)
	s.hold(o)
	return o.Ref, nil
}

func (s *Session) discardAbandoned(id ID) {
	if o := s.abandoned[id]; o != nil {
		s.table.remove(o)
		s.table.settle(o)
	}
}
