package link

import (
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A SeatKey says which calls a seat serves: those that are like the request that the store granted it for.
type SeatKey struct {
	Queue    uint64 // It tells one of the client's objects for a queue from the others.
	Writes   bool
	Producer uint64
	Iterator uint64
}

// seating is a link's part in lanes.
type seating struct {
	seatsMu sync.Mutex
	seats   map[SeatKey]*Seat
}

// Seat returns the seat that serves such calls, or nil if no open lane does. The caller must call its Unref.
func (l *Link) Seat(key SeatKey) *Seat {
	l.seatsMu.Lock()
	defer l.seatsMu.Unlock()
	if s := l.seats[key]; s != nil && !s.lane.Closed() {
		s.references.Add(1)
		return s
	}
	for key, s := range l.seats {
		if s.lane.Closed() {
			delete(l.seats, key)
			s.Unref()
		}
	}
	return nil
}

// TakeSeat reports whether err, the answer to a take or an offer, grants a seat in a lane. If so, Seat will return
// that seat for the key.
func (l *Link) TakeSeat(key SeatKey, err error) bool {
	grant, granted := wire.GrantIn(err)
	if !granted {
		return false
	}
	s := &Seat{Grant: grant, reads: !key.Writes, link: l, lane: lanes.At(l.memory.writable.Bytes, grant.Offset)}
	s.counts, s.sleeper = &s.lane.Seats[grant.Seat], make(chan struct{}, 1)
	s.references.Store(1)
	l.seatsMu.Lock()
	defer l.seatsMu.Unlock()
	if old := l.seats[key]; old != nil {
		old.Unref()
	}
	l.seats[key] = s
	return true
}

func (l *Link) closeLanes() {
	l.seatsMu.Lock()
	defer l.seatsMu.Unlock()
	for _, s := range l.seats {
		s.lane.Close()
	}
}

// Unref drops a reference to the seat. Dropping the last one gives its grant back.
func (s *Seat) Unref() {
	if s.references.Add(-1) == 0 {
		s.link.Send(wire.LeaveLaneRequest{Lane: s.Lane}.Frame(nil))
	}
}
