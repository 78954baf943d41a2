package queues

import (
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// gathering is what a service needs to decide when a batch is complete.
type gathering struct {
	// peaks has, for each of the latest batches, the most calls that were under way while it was gathered.
	peaks    [8]int
	peak     int
	gathered int
	wakeAt   time.Time // It is zero unless a timer will look at the waiting calls again.
}

func (g *gathering) noteCalls(underWay int) { g.peak = max(g.peak, underWay) }

func (g *gathering) noteBatch(underWay int) {
	g.peaks[g.gathered%len(g.peaks)], g.peak = max(g.peak, underWay), 0
	g.gathered++
}

// expectsMore reports whether more calls than these have lately been under way at once. If not, every caller is
// probably waiting for an answer already, and to wait for another would only delay them.
func (g *gathering) expectsMore(underWay int) bool {
	return g.gathered < len(g.peaks) || underWay < slices.Max(g.peaks[:])
}

// chooseBatch returns the oldest waiting call, with the later ones that can join it.
func (s *service) chooseBatch(want wire.Calls) ([]*item, reason, error) {
	if len(s.unserved) == 0 {
		if s.drained() {
			return nil, answered, wire.Errorf(wire.OutOfRange, "%s is closed", s.Spec)
		}
		return nil, forCalls, nil
	}
	oldest := s.unserved[0]
	if !want.WholeCalls {
		oldest.count = min(oldest.count, want.MostRows)
	}
	pieces, room := []piece{oldest}, want.MostRows-oldest.count
	full := room <= 0 || oldest.alone
	for _, p := range s.unserved[1:] {
		if full {
			break
		}
		if p.form != oldest.form || p.alone || p.call == oldest.call {
			continue
		}
		if p.count <= room {
			pieces = append(pieces, p)
		}
		room -= p.count
		full = room <= 0
	}
	due := oldest.arrived.Add(time.Duration(want.MaxWait))
	if !full && !s.closed && s.expectsMore(len(s.calls)) && s.wakeBy(due) {
		return nil, forCalls, nil
	}
	return []*item{{pieces: pieces}}, answered, nil
}

// wakeBy has the waiting takes tried again by the time due. It returns false if that has passed.
func (s *service) wakeBy(due time.Time) bool {
	delay := due.Sub(s.registry.now())
	if delay > 0 && (s.wakeAt.IsZero() || due.Before(s.wakeAt)) {
		s.wakeAt = due
		s.registry.scheduler.After(delay, func() {
			s.wakeAt = time.Time{}
			s.advance()
		})
	}
	return delay > 0
}

// stopWaiting removes the pieces that chooseBatch has chosen. The first may be only the start of a waiting one.
func (s *service) stopWaiting(pieces []piece) {
	if oldest, count := &s.unserved[0], pieces[0].count; count < oldest.count {
		oldest.start, oldest.first, oldest.count = oldest.start+count, oldest.first+count, oldest.count-count
		return
	}
	s.unserved = slices.DeleteFunc(s.unserved, func(p piece) bool {
		isNext := len(pieces) > 0 && p == pieces[0]
		if isNext {
			pieces = pieces[1:]
		}
		return isNext
	})
}

// waitAgain puts a batch's pieces back at the front, but for those of calls that have ended.
func (s *service) waitAgain(pieces []piece) {
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.inputs == nil })
	s.unserved = slices.Insert(s.unserved, 0, pieces...)
	for _, p := range pieces {
		s.expectServer(p.call)
	}
}
