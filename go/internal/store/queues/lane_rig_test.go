package queues

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// poisonedMemory reuses freed ranges at once, and overwrites them, so that a view of one shows.
type poisonedMemory struct {
	bytes     []byte
	free      map[int64][]int64 // It has offsets by size.
	allocated int
}

func (m *poisonedMemory) Allocate(size int64) (offset int64, _ func() error, _ error) {
	m.allocated++
	if free := m.free[size]; len(free) > 0 {
		m.free[size] = free[:len(free)-1]
		return free[len(free)-1], nil, nil
	}
	offset = int64(len(m.bytes))
	m.bytes = m.bytes[:offset+size+-size&63]
	return offset, nil, nil
}

func (m *poisonedMemory) Free(offset, size int64) {
	copy(m.bytes[offset:], bytes.Repeat([]byte{0xDD}, int(size)))
	m.allocated--
	m.free[size] = append(m.free[size], offset)
}

func (*poisonedMemory) CheckRoom(_, _ int64) error { return nil }
func (m *poisonedMemory) Bytes() []byte            { return m.bytes }

// A laneRig is a rig with real memory, whose clients make the steps of a lane one at a time.
type laneRig struct {
	*rig
	memory *poisonedMemory
	spec   wire.Spec
	plan   layout.Plan
}

const laneRigCapacity = 64 << 10

func newLaneRig(spec wire.Spec) *laneRig {
	memory := &poisonedMemory{bytes: make([]byte, 0, 6<<20), free: map[int64][]int64{}}
	spec.Name, spec.Components = "q", []wire.Component{{DType: wire.Int64}}
	r := &laneRig{rig: &rig{}, memory: memory, spec: spec}
	r.Registry = NewRegistry(objects.NewTable(laneRigCapacity, memory, nil), r.rig)
	r.plan = check.Must(layout.NewPlan([]layout.Tensor{{DType: wire.Int64, Size: 8}}, layout.Element))
	return r
}

func (r *laneRig) valueIn(ref wire.Ref) int {
	return int(binary.LittleEndian.Uint64(r.memory.bytes[ref.Offset+r.plan.DataSize-8:]))
}

func (r *laneRig) fill(ref wire.Ref, value int) {
	binary.LittleEndian.PutUint64(r.memory.bytes[ref.Offset+r.plan.DataSize-8:], uint64(value))
	copy(r.memory.bytes[ref.Offset+r.plan.DataSize:], r.plan.Metadata)
}

// encourageLane skips the takes that would have to come before the next lane.
func (r *laneRig) encourageLane() {
	if q := r.queues[r.spec.Name]; q != nil {
		q.streak = mostStreak
	}
}

// A view is an element that a client can see. Its lane is nil if it came through the store.
type view struct {
	lanes.Slot
	grantedSeat
	position int64
	value    int
}

type grantedSeat struct {
	wire.Grant
	lane *lanes.Lane
}

type laneClient struct {
	client
	*laneRig
	grantedSeat
	grants []uint64 // They have not been given back yet. The last is the current one.
}

func (r *laneRig) connectWithLanes(pid int32) *laneClient {
	c := &laneClient{client: r.connect(pid), laneRig: r}
	c.LaneLimit = wire.MostLanes
	return c
}

// sit takes the seat that err grants, if it does.
func (c *laneClient) sit(err error) bool {
	grant, granted := wire.GrantIn(err)
	if granted {
		c.grantedSeat = grantedSeat{grant, lanes.At(c.memory.bytes, grant.Offset)}
		c.grants = append(c.grants, grant.Lane)
	}
	return granted
}

func (c *laneClient) hasOpenLane() bool { return c.lane != nil && !c.lane.Closed() }

var errWouldWait = errors.New("the call would wait")

func unlessItWaits(err error) error {
	if errors.Is(err, wire.WaitEnded) {
		return errWouldWait
	}
	return err
}

// draft returns a filled element that is not committed yet.
func (c *laneClient) draft(to wire.Address, value int) (v view, err error) {
	offer := wire.Offer{To: to, Metadata: string(c.plan.Metadata), DataSize: c.plan.DataSize}
	for v.Handle == 0 && (err == nil || c.sit(err)) {
		if v, err = c.draftInLane(); v.Handle == 0 && err == nil {
			orGiveUp(c.Offer(c.spec, c.nextRequest(), offer, func(ref wire.Ref, e error) { v.Ref, err = ref, e }))
		}
	}
	if err == nil {
		c.fill(v.Ref, value)
		inSequence, _ := to.(wire.ToSequence)
		v.value, v.position = value, inSequence.Position
	}
	return v, unlessItWaits(err)
}

func (c *laneClient) draftInLane() (view, error) {
	if !c.hasOpenLane() {
		return view{}, nil
	}
	if c.Places == 0 || c.lane.ClaimPlace(c.Places) {
		metadataSize := int64(len(c.plan.Metadata))
		for range 2 {
			slot, found := c.lane.ClaimSlot(c.Seat, 0, c.plan.DataSize, metadataSize, int64(len(c.memory.bytes)))
			if found {
				return view{Slot: slot, grantedSeat: c.grantedSeat}, nil
			}
			c.AddSlot(0, wire.AddSlotRequest{Lane: c.Lane, Size: c.plan.DataSize + metadataSize}, func(error) {})
		}
	} else if c.FullQueue {
		return view{}, errWouldWait
	}
	c.lane.Close()
	return view{}, nil
}

func (v view) describe() wire.Laned {
	return wire.Laned{Lane: v.Lane, Position: v.position, Ref: v.Ref}
}

func (c *laneClient) commit(v view) error {
	position := v.position
	if v.Places != 0 {
		position = lanes.AtTail
	}
	switch {
	case v.lane == nil:
		result := errors.New("the commit has not ended")
		c.Commit(0, wire.CommitRequest{Handle: v.Handle}, func(_ wire.CommitReply, err error) { result = err })
		return result
	case v.lane.Publish(v.Slot, position):
		return nil
	}
	return c.CommitSlot(wire.CommitSlotRequest{Element: v.describe()})
}

// drop ends a view with one of the lane's steps.
func (c *laneClient) drop(v view, end func(*lanes.Lane, lanes.Slot) bool) {
	if v.lane == nil || !end(v.lane, v.Slot) {
		c.release(v.Handle)
	}
}

func abortSlot(lane *lanes.Lane, slot lanes.Slot) bool {
	defer lane.ReturnPlace()
	return lane.AbortSlot(slot)
}

// take calls interfere just before the step that takes an element from a lane.
func (c *laneClient) take(take wire.Selector, interfere func()) (v view, request uint32, err error) {
	for v.Handle == 0 && (err == nil || c.sit(err)) {
		if v, err = c.takeInLane(interfere); v.Handle == 0 && err == nil {
			request = c.nextRequest()
			orGiveUp(c.Take(request, wire.TakeRequest{Spec: c.spec, What: take}, func(taken wire.Taken, e error) {
				if err = e; err == nil {
					v.Ref = taken.Chunks[0]
				}
			}))
		}
	}
	if err == nil {
		v.value = c.valueIn(v.Ref)
	}
	return v, request, unlessItWaits(err)
}

func (c *laneClient) takeInLane(interfere func()) (view, error) {
	for c.hasOpenLane() {
		if head := c.lane.Head(); head < c.End && !c.lane.IsReady(head) {
			return view{}, errWouldWait
		}
		v, found := c.look()
		if !found {
			c.lane.Close()
			break
		}
		won := v.lane.MarkTaken(v.Slot, v.Seat)
		if interfere(); c.finishTake(v, won) {
			return v, nil
		}
	}
	return view{}, nil
}

// look is the first step of a take from an open lane. It changes nothing.
func (c *laneClient) look() (view, bool) {
	head := c.lane.Head()
	slot, listed := c.lane.Next(head, int64(len(c.memory.bytes)))
	found := head < c.End && c.lane.IsReady(head) && listed && slot.DataSize == c.plan.DataSize
	return view{Slot: slot, grantedSeat: c.grantedSeat, position: head}, found
}

// finishTake makes the steps that follow MarkTaken, and reports whether the client has the element.
func (c *laneClient) finishTake(v view, won bool) bool {
	if !v.lane.Advance(v.position, v.Places) {
		return false
	}
	if v.lane.ClaimNudge(v.position + 1) {
		c.Nudge(wire.NudgeRequest{Lane: v.Lane})
	}
	if won {
		v.lane.Seats[v.Seat].Elements.Add(1)
	}
	return won
}

func (c *laneClient) giveBack(v view, request uint32) {
	if v.lane == nil {
		c.Undo(request)
	} else {
		c.ReturnSlot(wire.ReturnSlotRequest{Element: v.describe()})
	}
}
