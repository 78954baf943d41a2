package queues

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

type areaLanes struct{ *area }

// planLane prefers a lane that holds the whole area, so that writers can use it too. If the area has too much for
// that, the lane gets only its oldest elements, and writers go on adding theirs through the store.
func (a areaLanes) planLane(t *taker) (lanePlan, bool) {
	if len(a.groups) > 0 {
		return lanePlan{}, false
	}
	epoch := a.writeEpoch
	if len(a.ready) > 0 {
		epoch = a.ready[0].epoch
	}
	if it := t.iterator; a.commonShapes == nil || it != nil && (it.epoch != epoch || epoch < a.readEpoch) {
		return lanePlan{}, false
	}
	plan := lanePlan{epoch: epoch, components: withShapes(a.Components, a.commonShapes)}
	plan.components = narrowed(plan.components, a.Components)
	lendable := a.lendableItems(epoch)
	if lendable == len(a.ready) && epoch == a.writeEpoch && !a.closed && !a.isDeserted() && a.planPlaces(&plan) {
		return plan, true
	}
	plan.places, plan.end = 0, int64(lendable)
	return plan, lendable >= worthwhileTakes && a.MemoryLimit == 0
}

// lendableItems counts the oldest items of an epoch that one lane could hold.
func (a areaLanes) lendableItems(epoch int64) int {
	var size int64
	for i, it := range a.ready {
		if size += it.parts[0].size; i == wire.LaneCells || it.epoch != epoch || !a.registry.mayLend(size) {
			return i
		}
	}
	return len(a.ready)
}

// planPlaces turns the area's limits into a number of places, or returns false if no number stands for them.
func (a areaLanes) planPlaces(plan *lanePlan) bool {
	limit := int64(wire.LaneMaxPosition)
	if a.Capacity != 0 {
		limit = a.Capacity
	}
	plan.end, plan.usedPlaces = wire.LaneMaxPosition, int64(len(a.ready))+a.drafts
	if a.MemoryLimit != 0 { // A number can stand for it only while all elements are alike.
		for i, t := range a.newest {
			if t.DType == wire.String {
				return false
			}
			plan.components[i].Shape = append(wire.Shape{}, t.Shape...)
		}
		plan.elementBytes = limitedBytes(a.newest)
		differs := func(it *item) bool { return !lanes.Matches(plan.components, it.parts[0].tensors) }
		if a.drafts > 0 || slices.ContainsFunc(a.ready, differs) {
			return false
		}
		if plan.elementBytes > 0 {
			limit = min(limit, a.MemoryLimit/plan.elementBytes)
		}
	}
	plan.places, plan.fullQueue = min(limit, wire.LaneCells), limit <= wire.LaneCells
	if !plan.fullQueue { // Such a lane closes when it is full, so it should start nearly empty.
		return plan.usedPlaces <= plan.places/4
	}
	return plan.places > 0 && plan.usedPlaces <= plan.places
}

func (a areaLanes) feed(l *lane) bool {
	for len(a.ready) > 0 && l.pushed < l.end {
		it := a.ready[0]
		if !lanes.Matches(l.components, it.parts[0].tensors) || !l.push(it, lanes.AtTail) {
			return false
		}
		a.ready[0] = nil
		a.ready = a.ready[1:]
	}
	return true
}

func (areaLanes) route(l *lane, d *draft) (admission, []wire.Component) {
	switch {
	case l.places == 0:
		return besideLane, nil
	case lanes.Matches(l.components, d.tensors):
		return throughLane, narrowed(l.components, d.spec.Components)
	}
	return afterLane, nil
}

func (areaLanes) nudgeAfter(l *lane) int64 {
	if l.places == 0 {
		return 1
	}
	return 0
}

func (a areaLanes) noteTaken(l *lane, count int64) bool {
	a.countTaken(nil, l.epoch, count)
	return true
}

// creditReaders tells the iterators of a closing lane what they took. The rules for epochs ask only whether one has
// taken nothing, some or all, so it is enough to count one element for each of several.
func (a areaLanes) creditReaders(l *lane) {
	takers, count := l.takers(), l.head-l.first
	if len(takers) > 1 {
		count = min(count, 1)
	}
	for _, id := range takers {
		if it := a.iterators[id]; it != nil && count > 0 {
			it.countTaken(count)
		}
	}
}

func (a areaLanes) takeBack(l *lane, items []*item) (whole bool) {
	a.creditReaders(l)
	whole = len(items) == 0 || items[len(items)-1].index == l.head+int64(len(items))-1
	for _, it := range items {
		it.epoch, it.index = l.epoch, 0
	}
	a.ready = slices.Concat(items, a.ready)
	if l.places == 0 {
		return whole && l.head+int64(len(items)) == l.pushed
	}
	for _, it := range a.ready { // Writers have added some of them, which have no number yet.
		it.arrival = a.nextArrival()
	}
	return whole
}

func (a areaLanes) giveBack(l *lane, it *item) {
	it.epoch, it.index = l.epoch, it.index-l.head // That is below 0, so it comes before what was never taken.
	a.addReady(it)
}
