package queues

import (
	"errors"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A laneUser is a client with the elements that it is filling, and those that it can only see.
type laneUser struct {
	*laneClient
	drafts, written, taken []view
}

func (u *laneUser) checkViews(t check.T) {
	for _, v := range slices.Concat(u.drafts, u.written, u.taken) {
		check.Equal(t, u.valueIn(v.Ref), v.value)
	}
}

func (u *laneUser) dropViews() {
	for _, v := range u.written {
		u.drop(v, (*lanes.Lane).LeaveSlot)
	}
	for _, v := range u.taken {
		u.drop(v, (*lanes.Lane).ReleaseSlot)
	}
	u.written, u.taken = nil, nil
}

// leaveOldLanes is for a user that has no view of them.
func (u *laneUser) leaveOldLanes() {
	for ; len(u.grants) > 1; u.grants = u.grants[1:] {
		u.LeaveLane(wire.LeaveLaneRequest{Lane: u.grants[0]})
	}
}

// A laneModel has a reader, two writers, and one more writer that knows no lanes.
type laneModel struct {
	*laneRig
	users    [4]*laneUser
	onlooker client
}

func newLaneModel(spec wire.Spec) *laneModel {
	m := &laneModel{laneRig: newLaneRig(spec)}
	m.onlooker = m.connect(9)
	for i := range m.users {
		m.replace(i)
	}
	return m
}

// replace kills a user wherever it is, and starts another.
func (m *laneModel) replace(i int) {
	if m.users[i] != nil {
		m.users[i].disconnect()
	}
	m.users[i] = &laneUser{laneClient: m.connectWithLanes(int32(i + 1))}
	if i == len(m.users)-1 {
		m.users[i].LaneLimit = 0
	}
}

// planFirstPass makes the onlooker the owner of a sequence, and the supervisor of its one crew.
func (m *laneModel) planFirstPass(length int64) {
	owned := m.spec
	owned.Private = true
	_ = m.onlooker.Supervise(wire.SuperviseRequest{Spec: owned, Crew: 1})
	m.planPass(length)
}

func (m *laneModel) planPass(length int64) {
	check.Must(m.onlooker.Plan(wire.PlanRequest{Spec: m.spec, Plan: wire.Plan{Length: length}, Crew: 1}))
}

func (m *laneModel) do(action wire.Action) (reply wire.ControlReply) {
	m.onlooker.control(m.spec, action, func(r wire.ControlReply, _ error) { reply = r })
	return reply
}

// disturbances close a lane in each way that leaves the queue as it is.
func (m *laneModel) disturbances() []func() {
	return []func(){
		func() {}, func() {}, func() {},
		func() { m.sleep(3 * tick) },
		func() { m.CloseLanesOf(m.users[0].session.ID) },
		func() { _, _, _ = m.onlooker.session.Create(objects.Request{DataSize: laneRigCapacity + 1}, nil) },
		func() {
			if lane := m.users[1].lane; lane != nil {
				lane.Close()
			}
		},
	}
}

func (m *laneModel) checkCountsAndViews(t check.T, ready, written, read int) {
	check.Equal(t, int(m.do(wire.ActionSize).Ready), ready)
	q := m.report().Queues[0]
	check.Equal(t, []any{q.Failure, q.Writers.Elements, q.Readers.Elements}, []any{"", int64(written), int64(read)})
	for _, u := range m.users {
		u.checkViews(t)
	}
}

func (m *laneModel) checkAllIsFreed(t check.T) {
	m.do(wire.ActionDelete)
	for _, u := range m.users {
		u.disconnect()
	}
	check.Equal(t, m.report().Used, 0)
	check.Equal(t, [freed]int64(m.bytes[:freed]), [freed]int64{})
	check.Equal(t, len(m.lanes)+len(m.openLanes)+m.memory.allocated, 0)
}

func TestAnAreaWithLanesAgreesWithAModel(t *testing.T) {
	var takenInLanes int
	check.Property(t, func(t *rapid.T) {
		spec := rapid.SampledFrom([]wire.Spec{{}, {Capacity: 1}, {Capacity: 5}, {Capacity: 260}, {MemoryLimit: 24}}).
			Draw(t, "limits")
		m, limit := newLaneModel(spec), int(spec.Capacity+spec.MemoryLimit/8)
		var ready []int
		written, read := 0, 0
		anyWriter := rapid.SampledFrom([]int{1, 1, 1, 2, 2, 3})
		begin := func(t *rapid.T, w *laneUser) {
			used := len(ready) + len(m.users[1].drafts) + len(m.users[2].drafts) + len(m.users[3].drafts)
			if used >= 300 { // More would not fit in the store.
				return
			}
			v, err := w.draft(wire.ToArea{}, written+len(w.drafts)+1000*int(w.session.PID))
			if check.Equal(t, errors.Is(err, errWouldWait), used == limit && limit > 0); err == nil {
				w.drafts = append(w.drafts, v)
			}
		}
		finish := func(t *rapid.T, w *laneUser) {
			if len(w.drafts) > 0 {
				v := w.drafts[0]
				check.OK(t, w.commit(v))
				w.drafts, w.written, ready = w.drafts[1:], append(w.written, v), append(ready, v.value)
				written++
			}
		}
		take := func(t *rapid.T, keep bool, interfere func()) {
			reader := m.users[0]
			m.encourageLane()
			v, request, err := reader.take(wire.Next{Count: 1}, interfere)
			if len(ready) == 0 {
				check.Fails(t, err, errWouldWait)
				return
			}
			check.OK(t, err)
			check.Equal(t, v.value, ready[0])
			if read++; !keep {
				reader.giveBack(v, request)
				return
			}
			if v.lane != nil {
				takenInLanes++
			}
			if ready, reader.taken = ready[1:], append(reader.taken, v); len(reader.taken) > 50 {
				reader.dropViews()
			}
		}
		anyDisturbance := rapid.SampledFrom(m.disturbances())
		t.Repeat(map[string]func(*rapid.T){
			"begin":  func(t *rapid.T) { begin(t, m.users[anyWriter.Draw(t, "writer")]) },
			"finish": func(t *rapid.T) { finish(t, m.users[anyWriter.Draw(t, "writer")]) },
			"put some": func(t *rapid.T) {
				w := m.users[anyWriter.Draw(t, "writer")]
				for range rapid.SampledFrom([]int{1, 2, 3, 20, 280}).Draw(t, "count") {
					begin(t, w)
					finish(t, w)
					w.dropViews()
				}
			},
			"abort": func(t *rapid.T) {
				if w := m.users[anyWriter.Draw(t, "writer")]; len(w.drafts) > 0 {
					w.drop(w.drafts[0], abortSlot)
					w.drafts = w.drafts[1:]
				}
			},
			"take": func(t *rapid.T) { take(t, rapid.Bool().Draw(t, "keep"), anyDisturbance.Draw(t, "disturbance")) },
			"take some": func(t *rapid.T) {
				for range rapid.SampledFrom([]int{2, 3, 20, 280}).Draw(t, "count") {
					take(t, true, func() {})
				}
			},
			"drop views": func(t *rapid.T) { m.users[rapid.IntRange(0, 3).Draw(t, "user")].dropViews() },
			"disturb":    func(t *rapid.T) { anyDisturbance.Draw(t, "disturbance")() },
			"kill":       func(t *rapid.T) { m.replace(rapid.IntRange(0, 3).Draw(t, "user")) },
			"":           func(t *rapid.T) { m.checkCountsAndViews(t, len(ready), written, read) },
		})
		m.checkAllIsFreed(t)
	})
	check.Equal(t, takenInLanes > 1000, true)
}

func TestAPassThroughLanesIsWholeAndInOrder(t *testing.T) {
	var takenInLanes int
	check.Property(t, func(t *rapid.T) {
		const length = 400
		m := newLaneModel(wire.Spec{Kind: wire.Sequence, Capacity: 4})
		m.planFirstPass(length)
		m.planPass(length)
		var leases [4]wire.Lease
		seatedPass := map[*laneUser]uint64{}
		// work makes one step: it leases, drafts or commits.
		work := func(t *rapid.T, i int) {
			switch w, lease := m.users[i], &leases[i]; {
			case len(w.drafts) > 0:
				check.OK(t, w.commit(w.drafts[0]))
				w.drop(w.drafts[0], (*lanes.Lane).LeaveSlot)
				w.leaveOldLanes()
				w.drafts, lease.First, lease.Count = nil, lease.First+1, lease.Count-1
			case lease.Count == 0:
				request := wire.LeaseRequest{Spec: m.spec, Crew: 1, Most: 3, Workers: 1}
				orGiveUp(w.Lease(0, request, func(r wire.LeaseReply, _ error) { *lease = r.Lease }))
			default:
				if seatedPass[w] != lease.Pass {
					seatedPass[w], w.grantedSeat = lease.Pass, grantedSeat{}
				}
				offer := wire.ToSequence{Pass: lease.Pass, Position: lease.First}
				w.drafts = []view{check.Must(w.draft(offer, int(lease.Pass-1)*length+int(lease.First)))}
			}
		}
		next := 0
		read := func(t *rapid.T, keep bool, interfere func()) {
			reader := m.users[0]
			m.encourageLane()
			take := wire.Next{Count: 1, Iterator: 1}
			switch v, request, err := reader.take(take, interfere); {
			case errors.Is(err, errEndOfEpoch):
				check.Equal(t, next%length, 0)
				m.planPass(length)
			case err != nil:
				check.Fails(t, err, errWouldWait)
			case !keep:
				reader.giveBack(v, request)
			default:
				check.Equal(t, v.value, next)
				if next++; v.lane != nil {
					takenInLanes++
				}
				reader.checkViews(t)
				reader.dropViews()
				reader.leaveOldLanes()
				reader.taken = []view{v}
			}
		}
		anyWorker, anyDisturbance := rapid.IntRange(1, 3), rapid.SampledFrom(m.disturbances())
		t.Repeat(map[string]func(*rapid.T){
			"work": func(t *rapid.T) { work(t, anyWorker.Draw(t, "worker")) },
			"read": func(t *rapid.T) { read(t, rapid.Bool().Draw(t, "keep"), anyDisturbance.Draw(t, "disturbance")) },
			"make progress": func(t *rapid.T) {
				for goal, rounds := next+rapid.IntRange(1, 60).Draw(t, "count"), 0; next < goal; rounds++ {
					check.Equal(t, rounds < 2000, true)
					work(t, 1)
					work(t, 2)
					if leases[3].Count > 0 {
						work(t, 3)
					}
					read(t, true, func() {})
				}
			},
			"disturb": func(t *rapid.T) { anyDisturbance.Draw(t, "disturbance")() },
			"kill": func(t *rapid.T) {
				i := anyWorker.Draw(t, "worker")
				m.replace(i)
				leases[i] = wire.Lease{}
			},
		})
		m.checkAllIsFreed(t)
	})
	check.Equal(t, takenInLanes > 1000, true)
}

// Each three bytes of the input overwrite one byte of a lane that is in use.
func FuzzScribblesOnALane(f *testing.F) {
	const cells, slots = 512, wire.LaneSize - 64*wire.LaneSlots
	offsets := []int{0, 2, 7, 64, 136, cells, cells + 16, cells + 18, slots, slots + 1, slots + 65}
	offsets = append(offsets, slots+66, slots+72, slots+80, slots+96)
	for _, offset := range offsets {
		for _, value := range []byte{0, 1, 0x7F, 0xFF} {
			f.Add([]byte{byte(offset), byte(offset >> 8), value}, offset%4 == 0)
		}
	}
	f.Fuzz(func(t *testing.T, scribbles []byte, isSequence bool) {
		m := newLaneModel(wire.Spec{Capacity: 8})
		reader, writer, take := m.users[0], m.users[1], wire.Next{Count: 1}
		if isSequence {
			m.spec.Kind, take = wire.Sequence, wire.Next{Count: 1, Iterator: 1}
			m.planFirstPass(100)
			request := wire.LeaseRequest{Spec: m.spec, Crew: 1, Most: 4, Workers: 1}
			orGiveUp(writer.Lease(0, request, func(wire.LeaseReply, error) {}))
		}
		written := 0
		step := func(puts, takes int) {
			for range puts {
				var offer wire.Address = wire.ToArea{}
				if isSequence {
					request := wire.LeaseRequest{Spec: m.spec, Crew: 1, Most: 1, Workers: 1}
					orGiveUp(writer.Lease(0, request, func(wire.LeaseReply, error) {}))
					offer = wire.ToSequence{Pass: 1, Position: int64(written)}
				}
				if v, err := writer.draft(offer, written); err == nil && writer.commit(v) == nil {
					writer.drop(v, (*lanes.Lane).LeaveSlot)
					written++
				}
			}
			for range takes {
				if v, _, err := reader.take(take, func() {}); err == nil {
					reader.taken = append(reader.taken, v)
				}
			}
		}
		for range 10 {
			step(1, 1)
		}
		step(4, 1)
		check.Equal(t, reader.hasOpenLane(), true)
		memory := unsafe.Slice((*byte)(unsafe.Pointer(reader.lane)), wire.LaneSize)
		for scribble := range slices.Chunk(scribbles[:len(scribbles)/3*3], 3) {
			memory[(int(scribble[0])+int(scribble[1])<<8)%len(memory)] = scribble[2]
		}
		m.report()
		step(2, 2)
		m.sleep(3 * tick)
		step(2, 8)
		reader.dropViews()
		m.checkAllIsFreed(t)
	})
}
