package objects

import "github.com/tfplasma/tfplasma/go/internal/transport/status"

// A Session is what one connection holds and waits for. Close undoes all of it.
type Session struct {
	// ID is never reused.
	ID uint64
	// PID is the client's process, for listings.
	PID int32

	table     *Table
	holds     map[Handle]hold
	heldBytes int64
	waits     map[*Wait]struct{}
	awaiting  int // The IDs of all waits.
	abandoned map[ID]*object
	quota     *quota
}

type hold struct {
	object *object
	count  uint64
}

// NewSession starts a session for the process pid.
func (t *Table) NewSession(pid int32) *Session {
	t.lastSession++
	s := &Session{ID: t.lastSession, PID: pid, table: t, holds: map[Handle]hold{}, waits: map[*Wait]struct{}{}}
	t.sessions[s.ID] = s
	return s
}

// Close ends the session's waits unanswered, releases its holds, and aborts its unsealed objects.
func (s *Session) Close() {
	for w := range s.waits {
		w.detach()
	}
	s.endQuota()
	for handle, h := range s.holds {
		s.Release(handle, h.count)
	}
	for id := range s.abandoned {
		s.discardAbandoned(id)
	}
	delete(s.table.sessions, s.ID)
}

// Release gives up count holds. A writer's last release of an unsealed object aborts it.
// Holds that the session lacks are ignored.
func (s *Session) Release(handle Handle, count uint64) {
	h, ok := s.holds[handle]
	if !ok {
		return
	}
	if count < h.count {
		s.holds[handle] = hold{h.object, h.count - count}
		return
	}
	delete(s.holds, handle)
	h.object.holders--
	s.heldBytes -= h.object.Size()
	if h.object.state == created && h.object.writer == s {
		s.table.remove(h.object)
	}
	s.table.settle(h.object)
}

// Adopt takes one hold on each of the objects, which the session parent must hold.
// It is how a forked child keeps the views that it inherits. It does not make s their writer.
func (s *Session) Adopt(parent uint64, handles []Handle) error {
	from := s.table.sessions[parent]
	if from == nil {
		return status.Errorf(status.NotFound, "the store has no connection %d", parent)
	}
	for _, handle := range handles {
		if _, ok := from.holds[handle]; !ok {
			return status.Errorf(status.NotFound, "connection %d does not hold handle %d", parent, handle)
		}
	}
	for _, handle := range handles {
		s.hold(from.holds[handle].object)
	}
	return nil
}

// Share gives the session to one hold on an object that s holds.
func (s *Session) Share(handle Handle, to *Session) { to.hold(s.holds[handle].object) }

// KeepUnsealed returns a new session that holds the memory which s may write. It writes nothing.
func (s *Session) KeepUnsealed() *Session {
	keeper := s.table.NewSession(s.PID)
	for _, h := range s.holds {
		if h.object.state != sealed {
			keeper.hold(h.object)
		}
	}
	return keeper
}

// Holds reports whether the session holds the object.
func (s *Session) Holds(handle Handle) bool { return s.holds[handle].count > 0 }

// HeldByOthers reports whether another session holds the object.
func (s *Session) HeldByOthers(id ID) bool {
	o := s.table.objects.get(id)
	if o == nil {
		return false
	}
	_, own := s.holds[o.Handle]
	return o.holders > 1 || o.holders == 1 && !own
}

func (s *Session) hold(o *object) {
	count := s.holds[o.Handle].count
	s.holds[o.Handle] = hold{o, count + 1}
	if count == 0 {
		o.holders++
		s.heldBytes += o.Size()
		s.table.settle(o)
	}
}
