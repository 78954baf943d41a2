package queues

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

var serviceSpec = wire.Spec{
	Kind: wire.Service, Name: "s", Capacity: 6, Components: []wire.Component{{DType: wire.Int32}},
}

// An outcome is what a caller has got so far.
type outcome struct {
	sent, got []int
	err       error
	over      bool
	cancel    Cancel
}

func (c client) sendRows(to wire.Address, rows []int, done func(error)) Cancel {
	tensor := layout.Tensor{DType: wire.Int32, Shape: []int64{int64(len(rows))}}
	return c.write(serviceSpec, to, tensor, rows, done)
}

func (c client) call(rows ...int) *outcome {
	o, ticket := &outcome{sent: rows}, uint64(c.nextRequest())
	o.cancel = c.sendRows(wire.ToServers{Ticket: ticket}, rows, func(err error) {
		if err != nil {
			o.err, o.over = err, true
			return
		}
		c.rig.AfterNextRound(func() {
			if o.over {
				return
			}
			o.cancel = c.read(serviceSpec, wire.Answer{Ticket: ticket},
				func(got []int, err error) bool {
					o.got, o.err, o.over = slices.Clone(got), err, true
					return true
				})
		})
	})
	c.rig.sleep(0)
	return o
}

// A testServer negates rows, and refuses a batch that has a 0.
type testServer struct {
	client
	size    int64
	taking  bool
	rows    []int
	number  int64
	batches [][]int
}

func (s *testServer) ask(maxWait time.Duration) {
	s.taking = true
	take := wire.Calls{MostRows: s.size, MaxWait: int64(maxWait)}
	s.read(serviceSpec, take, func(rows []int, err error) bool {
		check.Must(0, err)
		s.taking, s.rows, s.number = false, slices.Clone(rows), s.rig.queues["s"].kind.(*service).lastBatch
		s.batches = append(s.batches, s.rows)
		return true
	})
	s.rig.sleep(0)
}

func (s *testServer) answer() {
	rows := slices.Clone(s.rows)
	if s.rows = nil; slices.Contains(rows, 0) {
		check.Must(0, s.Refuse(wire.RefuseRequest{Spec: serviceSpec, Batch: s.number, Cause: "a zero"}))
	} else {
		for i := range rows {
			rows[i] = -rows[i]
		}
		s.sendRows(wire.ToCallers{Batch: s.number}, rows, func(err error) { check.Must(0, err) })
	}
	s.rig.sleep(0)
}

func (o *outcome) check() error {
	switch {
	case !o.over:
		return fmt.Errorf("the call of %v never ended", o.sent)
	case o.err == nil && slices.EqualFunc(o.sent, o.got, func(a, b int) bool { return a != 0 && a == -b }):
	case errors.Is(o.err, wire.InvalidArgument) && slices.Contains(o.sent, 0):
	case errors.Is(o.err, wire.Aborted) || errors.Is(o.err, wire.WaitEnded):
	default:
		return fmt.Errorf("the call of %v gave %v and error %w", o.sent, o.got, o.err)
	}
	return nil
}

func TestEachCallerGetsItsOwnRowsWhateverHappens(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		r, lastRow := newRig(1<<20), 0
		callers := map[client][]*outcome{}
		caller := r.connect(1)
		servers := []*testServer{{client: r.connect(2), size: 4}, {client: r.connect(3), size: 2}}
		step := func(s *testServer) {
			if s.rows != nil {
				s.answer()
			} else if !s.taking {
				s.ask(time.Millisecond)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"call": func(t *rapid.T) {
				rows := make([]int, rapid.IntRange(1, 7).Draw(t, "rows"))
				for i := range rows {
					lastRow++
					rows[i] = lastRow
				}
				if rapid.IntRange(0, 4).Draw(t, "bad") == 0 {
					rows[len(rows)-1] = 0
				}
				callers[caller] = append(callers[caller], caller.call(rows...))
			},
			"give up": func(t *rapid.T) {
				if calls := callers[caller]; len(calls) > 0 {
					if o := rapid.SampledFrom(calls).Draw(t, "call"); !o.over {
						o.cancel()
					}
				}
			},
			"caller dies": func(*rapid.T) {
				for _, o := range callers[caller] {
					if !o.over {
						o.err, o.over = wire.WaitEnded, true
					}
				}
				caller.disconnect()
				caller = r.connect(1)
			},
			"serve": func(t *rapid.T) { step(rapid.SampledFrom(servers).Draw(t, "server")) },
			"server dies": func(t *rapid.T) {
				s := rapid.SampledFrom(servers).Draw(t, "server")
				s.disconnect()
				*s = testServer{client: r.connect(4), size: s.size}
			},
			"wait": func(*rapid.T) { r.sleep(time.Millisecond) },
			"": func(t *rapid.T) {
				r.sleep(0)
				for _, s := range servers {
					if int64(len(s.rows)) > s.size {
						t.Fatalf("a batch of %d rows", len(s.rows))
					}
				}
			},
		})
		for range 2000 {
			step(servers[0])
			step(servers[1])
			r.sleep(time.Millisecond)
		}
		for _, calls := range callers {
			for _, o := range calls {
				if err := o.check(); err != nil {
					t.Fatal(err)
				}
			}
		}
		if room := r.table.Room(); room != r.table.Capacity() {
			t.Fatalf("%d bytes are left behind", r.table.Capacity()-room)
		}
	})
}

func TestABatchWaitsOnlyWhileMoreCallersAreExpected(t *testing.T) {
	r := newRig(1 << 20)
	caller, server := r.connect(1), &testServer{client: r.connect(2), size: 4}
	for range 8 {
		server.ask(time.Second)
		caller.call(1)
		r.sleep(time.Second - 1)
		check.Equal(t, server.taking, true)
		r.sleep(1)
		server.answer()
	}
	server.ask(time.Second)
	caller.call(2)
	check.Equal(t, server.rows, []int{2})
	caller.call(3)
	server.answer()
	server.ask(time.Second)
	check.Equal(t, server.rows, []int{3})
	server.answer()

	server.ask(time.Second) // There have been two callers at once now.
	caller.call(4)
	check.Equal(t, server.taking, true)
	caller.call(5, 6)
	check.Equal(t, server.rows, []int{4, 5, 6})
}

func TestNoCallWaitsForEverForAServerThatHasGone(t *testing.T) {
	r := newRig(1 << 20)
	caller, server := r.connect(1), &testServer{client: r.connect(2), size: 1}
	forgotten := caller.call(1)
	r.sleep(time.Hour)
	server.ask(0)
	server.ask(0)
	r.sleep(serverGrace)
	check.Fails(t, forgotten.err, wire.Aborted, "process 2 went on with no reply")

	held, waiting := caller.call(2), caller.call(3)
	server.disconnect()
	check.Fails(t, held.err, wire.Aborted, "process 2 died")
	r.sleep(serverGrace)
	check.Fails(t, waiting.err, wire.Aborted, "has no server")
	late := caller.call(4)
	r.sleep(restartGrace - 1)
	check.Equal(t, late.over, false)
	r.sleep(1)
	check.Fails(t, late.err, wire.Aborted, "has no server")
}
