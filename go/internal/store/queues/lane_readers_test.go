package queues

import (
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// An attempt is a take from a lane that has stopped between two of its steps.
type attempt struct {
	view
	marked, won bool
	removed     bool // The head has passed the element that it won.
}

// A readersModel has one writer, which is user 1. The other users are readers, and the last knows no lanes.
type readersModel struct {
	*laneModel
	attempts      [4]*attempt
	ready         []int
	written, read int
	helped, stale int // These count the takes that another reader has finished, and those that it has overtaken.
}

// settle removes from the model an element whose winner has stopped, once any reader has moved the head past it.
func (m *readersModel) settle(t check.T) {
	for _, a := range m.attempts {
		if a != nil && a.won && !a.removed && a.lane.Head() > a.position {
			check.Equal(t, a.value, m.ready[0])
			a.removed, m.ready, m.read = true, m.ready[1:], m.read+1
		}
	}
}

func (m *readersModel) begin(t check.T) {
	w := m.users[1]
	v, err := w.draft(wire.ToArea{}, m.written+len(w.drafts))
	check.Equal(t, errors.Is(err, errWouldWait), len(m.ready)+len(w.drafts) == int(m.spec.Capacity))
	if err == nil {
		w.drafts = append(w.drafts, v)
	}
}

func (m *readersModel) finish(t check.T) {
	if w := m.users[1]; len(w.drafts) > 0 {
		v := w.drafts[0]
		check.OK(t, w.commit(v))
		w.drafts, w.written = w.drafts[1:], append(w.written, v)
		m.ready, m.written = append(m.ready, v.value), m.written+1
	}
}

// take makes a whole take. The reader may have an attempt too, as if on another thread.
func (m *readersModel) take(t check.T, i int, keep bool) {
	m.encourageLane()
	reader := m.users[i]
	v, request, err := reader.take(wire.Next{Count: 1}, func() {})
	if m.settle(t); len(m.ready) == 0 {
		check.Fails(t, err, errWouldWait)
		return
	}
	check.OK(t, err)
	check.Equal(t, v.value, m.ready[0])
	if m.read++; keep {
		m.ready, reader.taken = m.ready[1:], append(reader.taken, v)
	} else {
		reader.giveBack(v, request)
	}
}

func (m *readersModel) step(t check.T, i int) {
	switch reader, a := m.users[i], m.attempts[i]; {
	case a == nil && !reader.hasOpenLane():
		m.take(t, i, true)
	case a == nil:
		if v, found := reader.look(); found {
			v.value = m.valueIn(v.Ref)
			m.attempts[i] = &attempt{view: v}
		}
	case !a.marked:
		a.marked, a.won = true, a.lane.MarkTaken(a.Slot, a.Seat)
		if a.lane.Head() != a.position {
			check.Equal(t, a.won, false)
			m.stale++
		}
	default:
		if a.removed {
			m.helped++
		}
		has := reader.finishTake(a.view, a.won)
		m.settle(t)
		if check.Equal(t, has, a.removed); has {
			reader.taken = append(reader.taken, a.view)
		}
		m.attempts[i] = nil
	}
}

func TestReadersThatStopAtAnyStepAgreeWithAModel(t *testing.T) {
	var helped, stale int
	check.Property(t, func(t *rapid.T) {
		capacity := rapid.SampledFrom([]int64{1, 2, 5}).Draw(t, "capacity")
		m := &readersModel{laneModel: newLaneModel(wire.Spec{Capacity: capacity})}
		anyReader, anyDisturbance := rapid.SampledFrom([]int{0, 2}), rapid.SampledFrom(m.disturbances())
		pass := func(t *rapid.T, reader int) {
			m.take(t, reader, true)
			m.users[reader].dropViews()
			m.users[1].dropViews()
			m.begin(t)
			m.finish(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"begin":  func(t *rapid.T) { m.begin(t) },
			"finish": func(t *rapid.T) { m.finish(t) },
			"step": func(t *rapid.T) {
				for _, reader := range rapid.SliceOfN(anyReader, 1, 4).Draw(t, "readers") {
					m.step(t, reader)
					m.settle(t)
				}
			},
			"pass some": func(t *rapid.T) {
				for _, reader := range rapid.SliceOfN(anyReader, 1, 8).Draw(t, "readers") {
					pass(t, reader)
				}
			},
			"lap": func(t *rapid.T) {
				for range wire.LaneCells {
					pass(t, 0)
				}
			},
			"take": func(t *rapid.T) {
				m.take(t, rapid.SampledFrom([]int{0, 0, 2, 2, 3}).Draw(t, "reader"), rapid.Bool().Draw(t, "keep"))
			},
			"disturb": func(t *rapid.T) { anyDisturbance.Draw(t, "disturbance")() },
			"kill": func(t *rapid.T) {
				i := anyReader.Draw(t, "reader")
				m.replace(i)
				m.attempts[i] = nil
			},
			"": func(t *rapid.T) {
				m.settle(t)
				m.checkCountsAndViews(t, len(m.ready), m.written, m.read)
			},
		})
		// Whatever holds the closed lanes have left, the clients know of them all.
		m.closeLanes()
		for i, u := range m.users {
			for m.attempts[i] != nil {
				m.step(t, i)
			}
			for _, v := range u.drafts {
				u.drop(v, abortSlot)
			}
			u.dropViews()
		}
		m.do(wire.ActionClear)
		check.Equal(t, m.report().Used, 0)
		m.checkAllIsFreed(t)
		helped, stale = helped+m.helped, stale+m.stale
	})
	check.Equal(t, []bool{helped > 0, stale > 0}, []bool{true, true})
}

// An epochCall is one call of a script. Those of one thread use one iterator until it ends.
type epochCall struct {
	Name          string
	Thread, Count int
}

// runEpochs returns what each take got, and how many elements came through a lane that had several readers.
func runEpochs(t check.T, script []epochCall, laneLimit int) (history []string, shared int) {
	m := newLaneModel(wire.Spec{Capacity: 40})
	for _, u := range m.users {
		u.LaneLimit = laneLimit
	}
	// The first two threads have the same reader, and the last ignores epochs.
	writer, owners, written := m.users[1], []int{0, 0, 2, 3, 2}, 0
	takes := []wire.Next{{Iterator: 1}, {Iterator: 2}, {Iterator: 3}, {Iterator: 4, SkipEmptyEpochs: true}, {}}
	threads := make([]laneClient, len(takes))
	restart := func(i int) {
		threads[i], takes[i].Count = laneClient{client: m.users[owners[i]].client, laneRig: m.laneRig}, 1
		if takes[i].Iterator != 0 {
			takes[i].Iterator += uint64(len(takes))
		}
	}
	for i := range threads {
		restart(i)
	}
	put := func() {
		if v, err := writer.draft(wire.ToArea{}, written); err == nil {
			check.OK(t, writer.commit(v))
			writer.drop(v, (*lanes.Lane).LeaveSlot)
			written++
		}
	}
	take := func(i int) {
		m.encourageLane()
		v, _, err := threads[i].take(takes[i], func() {})
		if history = append(history, fmt.Sprint(i, v.value, err)); err == nil {
			threads[i].drop(v, (*lanes.Lane).ReleaseSlot)
		} else if errors.Is(err, errEndOfEpoch) {
			restart(i)
		}
		if v.Seat != lanes.ReaderSeat {
			shared++
		}
	}
	for _, call := range script {
		switch call.Name {
		case "put":
			for range 2 * call.Count {
				put()
			}
		case "take":
			for range call.Count {
				take(call.Thread)
			}
		case "end epoch":
			m.do(wire.ActionEndEpoch)
		case "leave":
			threads[call.Thread].Leave(wire.LeaveRequest{Spec: m.spec, What: takes[call.Thread]})
			restart(call.Thread)
		}
	}
	m.checkAllIsFreed(t)
	return history, shared
}

func TestReadersCountTheSameEpochsWithLanesAsWithout(t *testing.T) {
	names := []string{"put", "put", "put", "take", "take", "take", "take", "take", "take", "end epoch", "leave"}
	anyCall := rapid.Custom(func(t *rapid.T) epochCall {
		name := rapid.SampledFrom(names).Draw(t, "name")
		return epochCall{name, rapid.IntRange(0, 4).Draw(t, "thread"), rapid.IntRange(1, 10).Draw(t, "count")}
	})
	var takenInSharedLanes int
	check.Property(t, func(t *rapid.T) {
		script := rapid.SliceOfN(anyCall, 40, 200).Draw(t, "script")
		with, shared := runEpochs(t, script, 1<<10)
		without, _ := runEpochs(t, script, 0)
		check.Equal(t, with, without)
		takenInSharedLanes += shared
	})
	check.Equal(t, takenInSharedLanes > 500, true)
}

// A reader's second iterator ends with its first, unless the first has had the whole epoch to itself.
func TestAnIteratorIsNotCreditedWithWhatOthersTookFromItsLane(t *testing.T) {
	script := []epochCall{
		{"put", 0, 5}, {"take", 0, 5}, {"take", 4, 1}, {"take", 0, 4},
		{"end epoch", 0, 0}, {"put", 0, 1}, {"take", 1, 1},
	}
	history, shared := runEpochs(t, script, wire.MostLanes)
	check.Equal(t, shared, 1)
	check.Equal(t, history[len(history)-1], fmt.Sprint(1, 0, errEndOfEpoch))
}

func TestAReaderThatWaitsInTheStoreIsSentToANewLane(t *testing.T) {
	m := &readersModel{laneModel: newLaneModel(wire.Spec{Capacity: 4})}
	m.begin(t)
	m.finish(t)
	m.take(t, 3, true)
	waiter, granted := m.users[2], false
	request := wire.TakeRequest{Spec: m.spec, What: wire.Next{Count: 1}}
	waiter.Take(waiter.nextRequest(), request, func(_ wire.Taken, err error) { granted = waiter.sit(err) })
	check.Equal(t, granted, false)
	m.take(t, 0, true)
	check.Equal(t, granted && waiter.hasOpenLane() && waiter.Lane == m.users[0].Lane, true)
	m.begin(t)
	m.finish(t)
	m.take(t, 2, true)
	check.Equal(t, waiter.taken[0].Lane, m.users[0].Lane)
	m.checkAllIsFreed(t)
}
