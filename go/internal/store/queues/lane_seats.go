package queues

import (
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// This file admits writers to a lane, and lets clients leave.

func (m *Member) mayJoinLane() bool { return len(m.lanes) < m.LaneLimit }

// grant returns the answer that admits a member to the lane.
func (l *lane) grant(m *Member, seat int, components []wire.Component) error {
	if m.lanes[l]++; m.lanes[l] == 1 {
		l.users++
	}
	grant := wire.Grant{
		Lane: l.number, Offset: l.offset, Pulse: l.queue.registry.pulse.offset,
		Seat: seat, Places: l.places, FullQueue: l.fullQueue,
		Epoch: l.epoch, End: l.end, Title: l.queue.String(), Components: components,
	}
	return grant.Redirect()
}

// redirect answers a write with a grant if it belongs in the lane. Otherwise it says whether the lane may stay open.
func (l *lane) redirect(d *draft) (redirected, staysOpen bool) {
	way, components := l.rules.route(l, d)
	if way == throughLane && d.member.mayJoinLane() && !l.Closed() {
		if seat, seated := l.seatFor(d); seated {
			d.fail(l.grant(d.member, seat, components))
			return true, true
		}
	}
	return false, way == besideLane
}

func (l *lane) seatFor(d *draft) (index int, seated bool) {
	for i, s := range l.seats {
		if s.member == d.member && s.writer == d.writer && sameComponents(s.spec, d.spec) {
			return i, true
		}
	}
	if len(l.seats) == wire.LaneSeats {
		return 0, false
	}
	l.seats = append(l.seats, &seat{member: d.member, writer: d.writer, to: d.To, spec: d.spec})
	return len(l.seats) - 1, true
}

// LeaveLane takes back one grant. An unknown lane is ignored.
func (m *Member) LeaveLane(r wire.LeaveLaneRequest) {
	l := m.registry.lanes[r.Lane]
	if m.lanes[l] > 1 {
		m.lanes[l]--
	} else if m.lanes[l] == 1 {
		m.leave(l)
	}
}

func (m *Member) leaveLanes() {
	for l := range m.lanes {
		m.leave(l)
	}
}

func (m *Member) leave(l *lane) {
	l.close()
	delete(m.lanes, l)
	l.users--
	l.freeIfUnused()
}

// freeIfUnused frees a closed lane's own memory once no client can look at it.
func (l *lane) freeIfUnused() {
	if r := l.queue.registry; l.users == 0 && r.lanes[l.number] != nil {
		delete(r.lanes, l.number)
		if r.table.Memory().Free(l.offset, wire.LaneSize); len(r.lanes) == 0 {
			r.stopPulse()
		}
	}
}
