package link

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/lanes"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// From this size on, a writer reuses the first free slot, which is the likeliest to be in a cache.
const largeElement = 128 << 10

// A Seat makes puts or takes in a lane, with their waits. cc/client/seat.h is its counterpart in C++.
//
// A lane is only a short cut. Whenever a call is not sure what the store would do with it, it closes the lane and
// returns nil. The caller then asks the store.
type Seat struct {
	wire.Grant
	reads      bool
	link       *Link
	lane       *lanes.Lane
	counts     *lanes.Seat
	references atomic.Int64
	seatWaits

	// These are hints, so goroutines may overwrite each other's.
	nextSlot, lastSize atomic.Int64
	sizesVary          atomic.Bool
}

// A Slot is a claim on a slot of a lane. It stands in for a hold, and has a reference to its seat.
type Slot struct {
	lanes.Slot
	seat     *Seat
	position int64
	end      func(*lanes.Lane, lanes.Slot) bool
}

func (s *Seat) newSlot(slot lanes.Slot, position int64, end func(*lanes.Lane, lanes.Slot) bool) *Slot {
	s.references.Add(1)
	return &Slot{slot, s, position, end}
}

// Release gives up the slot. One that was not committed is aborted.
func (s *Slot) Release() {
	if !s.end(s.seat.lane, s.Slot) {
		s.seat.link.Release(s.Handle)
	}
	s.seat.Unref()
}

func abortSlot(lane *lanes.Lane, slot lanes.Slot) bool {
	defer lane.ReturnPlace()
	return lane.AbortSlot(slot)
}

func (s *Slot) describe() wire.Laned {
	return wire.Laned{Lane: s.seat.Lane, Position: s.position, Ref: s.Ref}
}

func (s *Seat) count(slot lanes.Slot) {
	s.counts.Elements.Add(1)
	s.counts.Bytes.Add(slot.Size())
}

// allows reports whether an element with this description may pass through the lane.
func (s *Seat) allows(metadata []byte, dataSize int64) ([]layout.Tensor, bool) {
	tensors, err := layout.ParseDescription(metadata, dataSize)
	return tensors, err == nil && lanes.Matches(s.Components, tensors)
}

// Claim waits for room in an area, and returns a slot that has the plan's metadata.
func (s *Seat) Claim(ctx context.Context, plan layout.Plan) (slot *Slot, err error) {
	_, hasPlace := s.allows(plan.Metadata, plan.DataSize)
	if hasPlace {
		if hasPlace, err = s.claimPlace(ctx); err != nil {
			return nil, err
		}
	}
	if hasPlace {
		slot, err = s.claimSlot(ctx, plan)
	}
	if slot == nil {
		s.lane.Close() // The store then counts the places anew.
		return nil, err
	}
	copy(s.link.Writable(slot.Ref)[plan.DataSize:], plan.Metadata)
	return slot, nil
}

func (s *Seat) claimPlace(ctx context.Context) (bool, error) {
	// If the area itself is not full, the store would not make this writer wait. Only a quick reader may do so.
	enough, limit := s.Places/2, catchUpTime
	if s.FullQueue {
		enough, limit = s.Places-1, longestWait
	}
	hasRoom := func() bool {
		_, places, _ := s.lane.State()
		return places <= enough
	}
	for !s.lane.ClaimPlace(s.Places) {
		if s.lane.Closed() {
			return false, nil
		}
		// While another writer keeps the area full, this one leaves the cores to it and the reader.
		when := lanes.AtHalf
		if s.FullQueue && s.quickWriterIsAnother() {
			when = lanes.AtStall
		}
		if err := s.await(ctx, hasRoom, when, limit); err != nil {
			return false, err
		}
	}
	s.counts.LastUse.Store(int64(lanes.Now()))
	s.lane.LastWriter.Store(uint64(s.Seat))
	return true, nil
}

func (s *Seat) quickWriterIsAnother() bool {
	last := int(s.lane.LastWriter.Load() % wire.LaneSeats)
	return last != s.Seat && s.lane.Seats[last].LastUse.Load() > int64(lanes.Now()-quickWriter)
}

func (s *Seat) claimSlot(ctx context.Context, plan layout.Plan) (*Slot, error) {
	metadataSize, fileSize := int64(len(plan.Metadata)), s.link.welcome.FileSize
	size := plan.DataSize + metadataSize
	if last := s.lastSize.Load(); last != size {
		s.lastSize.Store(size)
		s.sizesVary.Store(last != 0)
	}
	for range wire.LaneSeats { // Other writers may claim the slots that this one asks for, but only so many.
		first, request := 0, wire.AddSlotRequest{Lane: s.Lane, Size: size}
		if size < largeElement {
			first = int(s.nextSlot.Load())
		}
		if slot, found := s.lane.ClaimSlot(s.Seat, first, plan.DataSize, metadataSize, fileSize); found {
			s.nextSlot.Store(int64(slot.Index + 1))
			return s.newSlot(slot, lanes.AtTail, abortSlot), nil
		}
		if s.sizesVary.Load() {
			request.Size += size / 4
		}
		if _, err := s.link.Call(ctx, request.Frame(nil), nil); wire.CodeOf(err) == wire.Unavailable {
			return nil, err
		} else if err != nil {
			break
		}
	}
	return nil, nil
}

// Commit adds a filled slot to its area. The slot must still be released.
func (s *Slot) Commit(ctx context.Context) (err error) {
	if seat := s.seat; !seat.link.Lost() && seat.lane.Publish(s.Slot, s.position) {
		seat.count(s.Slot)
	} else {
		_, err = seat.link.Call(ctx, wire.CommitSlotRequest{Element: s.describe()}.Frame(nil), nil)
	}
	if err == nil {
		s.end = (*lanes.Lane).LeaveSlot
	}
	return err
}

// Take waits for the next element, and removes it. It returns the element's slot and its tensors.
func (s *Seat) Take(ctx context.Context) (*Slot, []layout.Tensor, error) {
	var firstWait time.Duration
	for {
		head, _, closed := s.lane.State()
		switch {
		case closed || head >= s.End:
			s.lane.Close()
			return nil, nil, nil
		case s.lane.IsReady(head):
			if slot, tensors := s.contendFor(head); slot != nil {
				return slot, tensors, nil
			}
		default:
			if err := s.awaitElement(ctx, head, &firstWait); err != nil {
				return nil, nil, err
			}
		}
	}
}

// awaitElement counts its limit from the take's first wait, since other readers may win each element that ends one.
// A reader that keeps losing then goes on in the store, which serves waits in order.
func (s *Seat) awaitElement(ctx context.Context, head int64, firstWait *time.Duration) error {
	now := lanes.Now()
	if *firstWait == 0 {
		*firstWait = now
	} else if why := s.link.WhyEnded(ctx); why != nil {
		return s.errGaveUp(why)
	}
	limit := *firstWait + longestWait - now
	if limit <= 0 {
		s.lane.Close()
	}
	return s.await(ctx, func() bool { return s.lane.IsReady(head) || s.lane.Head() != head }, lanes.AtOnce, limit)
}

// contendFor takes the ready element at head. If it returns nil, another reader has it or the lane is closed.
func (s *Seat) contendFor(head int64) (*Slot, []layout.Tensor) {
	var tensors []layout.Tensor
	slot, suits := s.lane.Next(head, s.link.welcome.FileSize)
	if suits {
		tensors, suits = s.allows(s.link.Readable(slot.Ref)[slot.DataSize:], slot.DataSize)
	}
	if !suits {
		if s.lane.Head() == head {
			s.lane.Close()
		}
		return nil, nil
	}
	won := s.lane.MarkTaken(slot, s.Seat)
	if !s.lane.Advance(head, s.Places) {
		return nil, nil
	}
	if s.lane.ClaimNudge(head + 1) {
		s.link.Send(wire.NudgeRequest{Lane: s.Lane}.Frame(nil))
	}
	if !won {
		return nil, nil
	}
	s.count(slot)
	return s.newSlot(slot, head, (*lanes.Lane).ReleaseSlot), tensors
}
