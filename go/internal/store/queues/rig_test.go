package queues

import (
	"slices"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A rig is a registry with no sockets, no real memory and no real time.
type rig struct {
	*Registry
	now     time.Duration
	pending []timer
	// values stands for the contents of the chunks: one number for each row.
	values   map[wire.Handle][]int
	requests uint32
}

type timer struct {
	due time.Duration
	f   func()
}

func newRig(capacity int64) *rig {
	r := &rig{values: map[wire.Handle][]int{}}
	background := func(work func() error, then func(error)) { r.table.Later(func() { then(work()) }) }
	r.Registry = NewRegistry(objects.NewTable(capacity, noMemory{}, background), r)
	r.Registry.now = func() time.Time { return time.Unix(0, 0).Add(r.now) }
	return r
}

type noMemory struct{}

func (noMemory) Allocate(int64) (int64, func() error, error) { return 0, nil, nil }
func (noMemory) Free(_, _ int64)                             {}
func (noMemory) CheckRoom(_, _ int64) error                  { return nil }
func (noMemory) Bytes() []byte                               { return nil }

func (r *rig) AfterNextRound(f func()) { r.After(0, f) }
func (r *rig) After(delay time.Duration, f func()) {
	r.pending = append(r.pending, timer{r.now + delay, f})
}

// sleep calls what becomes due within the delay.
func (r *rig) sleep(delay time.Duration) {
	end := r.now + delay
	for len(r.pending) > 0 {
		slices.SortStableFunc(r.pending, func(a, b timer) int { return int(a.due - b.due) })
		next := r.pending[0]
		if next.due > end {
			break
		}
		r.pending, r.now = r.pending[1:], next.due
		next.f()
	}
	r.now = end
}

func (r *rig) report() (report stats.Store) {
	r.Report(&report)
	return report
}

// A client is one connection. It releases each hold as soon as it has used it.
type client struct {
	*Member
	rig *rig
}

func (r *rig) connect(pid int32) client {
	return client{r.NewMember(r.table.NewSession(pid), func(uint32, string) {}), r}
}

func (c client) disconnect() {
	c.Close()
	c.session.Close()
}

func (c client) nextRequest() uint32 {
	c.rig.requests++
	return c.rig.requests
}

// write offers and commits one tensor, whose rows are values.
func (c client) write(spec wire.Spec, to wire.Address, tensor layout.Tensor, values []int, done func(error)) Cancel {
	tensor.Size = check.Must(layout.ByteSize(tensor.DType, tensor.Shape))
	plan := check.Must(layout.NewPlan([]layout.Tensor{tensor}, layout.Element))
	offer := wire.Offer{To: to, Metadata: string(plan.Metadata), DataSize: plan.DataSize}
	return c.Offer(spec, c.nextRequest(), offer, func(ref wire.Ref, err error) {
		if err != nil {
			done(err)
			return
		}
		c.rig.values[ref.Handle] = values
		c.Commit(0, wire.CommitRequest{Handle: ref.Handle}, func(_ wire.CommitReply, err error) {
			c.release(ref.Handle)
			done(err)
		})
	})
}

// read takes items, and passes done the value of each one's first component. Unless done returns
// true, the take is then undone.
func (c client) read(spec wire.Spec, take wire.Selector, done func([]int, error) (keep bool)) Cancel {
	request := c.nextRequest()
	return c.Take(request, wire.TakeRequest{Spec: spec, What: take}, func(taken wire.Taken, err error) {
		var values []int
		if len(taken.Runs) > 0 {
			for _, run := range taken.Runs[0] {
				values = append(values, c.rig.values[taken.Chunks[run.Chunk].Handle][run.First:][:run.Count]...)
			}
		} else if err == nil {
			values = c.rig.values[taken.Chunks[0].Handle]
		}
		keep := done(values, err)
		c.rig.AfterNextRound(func() {
			if !keep {
				c.Undo(request)
				return
			}
			for _, ref := range taken.Chunks {
				c.release(ref.Handle)
			}
		})
	})
}

func (c client) leaveIterator(name string, reader, iterator uint64) {
	c.Leave(wire.LeaveRequest{Spec: wire.Spec{Name: name}, What: wire.Next{Reader: reader, Iterator: iterator}})
}

func (c client) control(spec wire.Spec, action wire.Action, done func(wire.ControlReply, error)) Cancel {
	return c.Control(c.nextRequest(), wire.ControlRequest{Spec: spec, Action: action}, done)
}
