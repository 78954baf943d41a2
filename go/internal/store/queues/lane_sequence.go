package queues

import (
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

type sequenceLanes struct{ *sequence }

// planLane gives the lane the reader's pass, up to its first failure or gap. Workers still lease their positions
// from the store, and then publish each element at its position.
func (s sequenceLanes) planLane(t *taker) (lanePlan, bool) {
	p := s.passReadBy(t.id)
	if p.crew == 0 {
		return lanePlan{}, false
	}
	plan := lanePlan{
		first: p.head, components: withAnyShapes(p.components),
		end: min(slices.Min(p.ends), p.head+min(p.Length-p.counted, wire.LaneMaxPosition), wire.LaneMaxPosition),
	}
	if i := slices.IndexFunc(p.entries, func(e entry) bool { return e.failure != nil || e.leftOut }); i >= 0 {
		plan.end = min(plan.end, p.head+int64(i))
	}
	readsThese := len(t.spec.Components) == 0 || sameLeaves(t.spec.Components, p.components)
	isSettled := len(p.components) > 0 && p.counted >= p.Skip
	fits := s.window() <= wire.LaneCells && s.registry.mayLend((s.window()+2)*s.registry.largestChunk)
	return plan, readsThese && isSettled && fits && plan.end-plan.first >= worthwhileTakes
}

func (s sequenceLanes) feed(l *lane) bool {
	p := s.passReadBy(l.readerID)
	for i, e := range p.entries {
		position := p.head + int64(i)
		if e.item == nil || position >= l.end {
			continue
		}
		if !sameLeaves(e.item.parts[0].components, l.components) || !l.push(e.item, position) {
			return false
		}
		p.entries[i] = entry{onItsWay: true}
	}
	return true
}

func (s sequenceLanes) route(l *lane, d *draft) (admission, []wire.Component) {
	switch p := s.passNumbered(d.To.(wire.ToSequence).Pass); {
	case p.iterator != l.readerID:
		return besideLane, nil
	case sameLeaves(d.spec.Components, l.components):
		return throughLane, narrowed(l.components, d.spec.Components)
	}
	return afterLane, nil
}

// nudgeAfter lets a long window move some way first, so that the store is seldom woken.
func (s sequenceLanes) nudgeAfter(*lane) int64 { return max(s.window()/4, 1) }

func (s sequenceLanes) noteTaken(l *lane, count int64) bool {
	p := s.passReadBy(l.readerID)
	if count > int64(len(p.entries)) {
		return false
	}
	for range count {
		if e := p.entries[0]; e.worker == nil && !e.onItsWay {
			return false
		}
		p.moveHead()
		p.counted++
	}
	ago := lanes.Now() - time.Duration(l.Seats[lanes.ReaderSeat].LastUse.Load())
	s.timing.noteTake(time.Now().Add(-ago), s.readers.waited.elapsed())
	return true
}

func (s sequenceLanes) takeBack(l *lane, items []*item) (whole bool) {
	p, whole := s.passReadBy(l.readerID), true
	for _, it := range items {
		if it.index >= p.head && (p.entry(it.index).onItsWay || p.entry(it.index).worker != nil) {
			p.setEntry(it.index, entry{item: it})
		} else {
			s.releaseParts(it)
			whole = false
		}
	}
	for i, e := range p.entries {
		if e.onItsWay {
			p.entries[i], whole = entry{}, false
		}
	}
	return whole
}

func (s sequenceLanes) giveBack(l *lane, it *item) {
	if p := s.passReadBy(l.readerID); p != nil && it.index < p.head-wire.LaneCells {
		s.releaseParts(it) // No take is undone that late.
		return
	}
	s.restore(l.reader, it)
}
