package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Session is what one connection holds and waits for. Close undoes all of it.
type Session struct {
	// ID identifies the session. No other session of the table ever has it.
	ID uint64
	// PID is the client's process, for listings.
	PID int32

	table     *Table
	holds     map[wire.Handle]hold
	heldBytes int64
	waits     map[*Wait]struct{}
	awaiting  int // How many IDs its waits name, in all.
	abandoned map[wire.ID]*object
	quota     *quota
	sealing   bool // SealBatch is under way.
	closed    bool
}

type hold struct {
	object *object
	count  uint64
}

// NewSession starts a session for the process pid.
func (t *Table) NewSession(pid int32) *Session {
	t.lastSession++
	s := &Session{ID: t.lastSession, PID: pid, table: t, holds: map[wire.Handle]hold{}, waits: map[*Wait]struct{}{}}
	t.sessions[s.ID] = s
	return s
}

// Close drops the session's waits without answering them, releases its holds, and aborts its drafts.
func (s *Session) Close() {
	s.closed = true
	for w := range s.waits {
		w.End()
	}
	if s.sealing { // The rest of the batch must not be aborted.
		s.table.Later(s.Close)
		return
	}
	s.table.InSlices(s.quota.len()+len(s.holds)+len(s.abandoned), func(step func()) {
		s.endQuota(step)
		for handle, h := range s.holds {
			s.Release(handle, h.count)
			step()
		}
		for id := range s.abandoned {
			s.discardAbandoned(id)
			step()
		}
		delete(s.table.sessions, s.ID)
	})
}

// Release ends count of the session's holds on an object, or all of them if it has fewer. A writer's last
// release of a draft aborts it.
func (s *Session) Release(handle wire.Handle, count uint64) {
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
	s.table.Claim(-holdCost)
	s.heldBytes -= h.object.Size()
	if h.object.state == draft && h.object.writer == s {
		s.table.remove(h.object)
	}
	s.table.restoreInvariants(h.object)
}

// Adopt takes one hold on each of the objects, so that a forked child keeps the views that it inherits. It
// does not make s the writer of any draft. It fails with NotFound unless the session whose ID is parent holds
// them all. It calls step twice for each: see InSlices.
func (s *Session) Adopt(parent uint64, handles []wire.Handle, step func()) error {
	from := s.table.sessions[parent]
	if from == nil {
		return wire.Errorf(wire.NotFound, "the store has no connection %d", parent)
	}
	for _, handle := range handles {
		if _, ok := from.holds[handle]; !ok {
			return wire.Errorf(wire.NotFound, "connection %d does not hold handle %d", parent, handle)
		}
		step()
	}
	for _, handle := range handles {
		from.Share(handle, s)
		step()
	}
	return nil
}

// Share gives another session one hold on an object. It does nothing unless s holds it and the other is open.
func (s *Session) Share(handle wire.Handle, to *Session) {
	if h, held := s.holds[handle]; held && !to.closed {
		to.hold(h.object)
	}
}

// KeepUnsealed returns a new session that holds every unsealed object that s holds. Closing s then still
// aborts its drafts, but their memory is not reused until the new session closes too.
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
func (s *Session) Holds(handle wire.Handle) bool { return s.holds[handle].count > 0 }

// HeldByOthers reports whether another session holds the object.
func (s *Session) HeldByOthers(id wire.ID) bool {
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
		s.table.Claim(holdCost)
		s.heldBytes += o.Size()
		s.table.restoreInvariants(o)
	}
}
