package queues

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A model is a queue as its manual describes it. Every request is cancelled if it would wait.
type model struct {
	*rig
	spec   wire.Spec
	writer client

	ready      []queued
	writeEpoch int
	closed     bool
	written    int
}

type queued struct{ value, epoch int }

func newModel(spec wire.Spec) *model {
	r := newRig(1 << 20)
	return &model{rig: r, spec: spec, writer: r.connect(1)}
}

func orGiveUp(cancel Cancel) {
	if cancel != nil {
		cancel()
	}
}

func (m *model) do(action wire.Action) (reply wire.ControlReply, err error) {
	orGiveUp(m.writer.control(m.spec, action, func(r wire.ControlReply, e error) { reply, err = r, e }))
	return reply, err
}

func (m *model) write(to wire.Address, values ...int) (err error) {
	tensor := layout.Tensor{DType: wire.Int8, Shape: []int64{int64(len(values))}}
	orGiveUp(m.writer.write(m.spec, to, tensor, values, func(e error) { err = e }))
	return err
}

func (m *model) read(c client, take wire.Selector, keep bool) (values []int, err error) {
	orGiveUp(c.read(m.spec, take, func(v []int, e error) bool {
		values, err = v, e
		return keep
	}))
	m.sleep(0)
	return values, err
}

// checkFreed deletes the queue, and requires that none of its memory or bookkeeping is left.
func (m *model) checkFreed(t *rapid.T, clients ...client) {
	check.OK(t, check.ErrorOf(m.do(wire.ActionDelete)))
	check.Equal(t, m.report().Used, 0)
	check.Equal(t, [freed]int64(m.bytes[:freed]), [freed]int64{})
	for _, c := range append(clients, m.writer) {
		check.Equal(t, len(c.waits)+len(c.visited)+len(c.drafts)+len(c.undos)+len(c.requestsByHandle), 0)
	}
}

func (m *model) put(t *rapid.T) {
	m.written++
	switch err := m.write(wire.ToArea{}, m.written); {
	case m.closed:
		check.Fails(t, err, wire.Cancelled)
	case m.spec.Capacity != 0 && len(m.ready) >= int(m.spec.Capacity):
		check.Fails(t, err, wire.WaitEnded)
	default:
		check.OK(t, err)
		m.ready = append(m.ready, queued{m.written, m.writeEpoch})
	}
}

func (m *model) endEpoch(t *rapid.T) {
	_, err := m.do(wire.ActionEndEpoch)
	if check.Equal(t, err != nil, m.closed); err == nil {
		m.writeEpoch++
	}
}

var oneInt8 = []wire.Component{{DType: wire.Int8, Shape: wire.Shape{}}}

func TestAnAreaAgreesWithAModel(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		m := newModel(wire.Spec{Name: "q", Components: oneInt8, Capacity: rapid.Int64Range(0, 3).Draw(t, "capacity")})
		reader := m.connect(2)
		t.Repeat(map[string]func(*rapid.T){
			"put": m.put, "put again": m.put, "end epoch": m.endEpoch,
			"take": func(t *rapid.T) {
				take, index, peeks := wire.Selector(wire.Next{Count: 1}), 0, rapid.Bool().Draw(t, "peek")
				if peeks {
					index = rapid.IntRange(0, 2).Draw(t, "index")
					take = wire.Peek{Index: int64(index)}
				}
				keep := rapid.Bool().Draw(t, "keep")
				switch values, err := m.read(reader, take, keep); {
				case index < len(m.ready):
					check.Equal(t, values, []int{m.ready[index].value})
					if keep && !peeks {
						m.ready = m.ready[1:]
					}
				case m.closed:
					check.Fails(t, err, wire.OutOfRange)
				default:
					check.Fails(t, err, wire.WaitEnded)
				}
			},
			"clear or close": func(t *rapid.T) {
				action := wire.ActionClear
				if rapid.IntRange(0, 9).Draw(t, "close") == 9 {
					action, m.closed = wire.ActionClose, true
				} else {
					m.ready = nil
				}
				check.OK(t, check.ErrorOf(m.do(action)))
			},
			"": func(t *rapid.T) { check.Equal(t, int(check.Must(m.do(wire.ActionSize)).Ready), len(m.ready)) },
		})
		m.checkFreed(t, reader)
	})
}

// However readers make and drop iterators, each element comes once, in order, and no iterator sees two epochs.
// A lone reader never gets an empty epoch, since none is written.
func TestIteratorsReadEachEpochExactly(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		m := newModel(wire.Spec{Name: "q", Components: oneInt8})
		type progress struct {
			client
			number uint64
			epochs []int
		}
		readers, clients := make([]progress, rapid.IntRange(1, 3).Draw(t, "readers")), []client{}
		for i := range readers {
			readers[i] = progress{client: m.connect(int32(i + 2)), number: 1}
			clients = append(clients, readers[i].client)
		}
		anyReader := func(t *rapid.T) *progress { return &readers[rapid.IntRange(0, len(readers)-1).Draw(t, "reader")] }
		next := func(t *rapid.T) {
			r := anyReader(t)
			values, err := m.read(r.client, wire.Next{Count: 1, Iterator: r.number}, true)
			switch {
			case err == nil:
				check.Equal(t, values, []int{m.ready[0].value})
				r.epochs, m.ready = append(r.epochs, m.ready[0].epoch), m.ready[1:]
				check.Equal(t, slices.Min(r.epochs), slices.Max(r.epochs))
			case errors.Is(err, errEndOfEpoch) && len(r.epochs) == 0:
				check.Equal(t, len(readers) > 1, true)
				r.number++
			case errors.Is(err, errEndOfEpoch):
				check.Equal(
					t,
					r.epochs[0] < m.writeEpoch && (len(m.ready) == 0 || r.epochs[0] < m.ready[0].epoch),
					true,
				)
				r.number, r.epochs = r.number+1, nil
			default:
				check.Fails(t, err, wire.WaitEnded)
				check.Equal(t, len(m.ready), 0)
			}
		}
		unended := 0
		t.Repeat(map[string]func(*rapid.T){
			"next": next, "next again": next,
			"write": func(t *rapid.T) {
				if unended > 0 && rapid.Bool().Draw(t, "end epoch") {
					m.endEpoch(t)
					unended = 0
				} else {
					m.put(t)
					unended++
				}
			},
			"drop": func(t *rapid.T) {
				r := anyReader(t)
				r.leaveIterator("q", 0, r.number)
				r.number, r.epochs = r.number+1, nil
			},
		})
		m.checkFreed(t, clients...)
	})
}

func TestABarrierAgreesWithAModel(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		m := newModel(wire.Spec{Kind: wire.Barrier, Name: "q", Components: slices.Repeat(oneInt8, 2)})
		type partialKey struct{ component, arrival int }
		reader, incomplete := m.connect(2), map[int]partialKey{}
		var ready [][2]int // Each is an arrival and a key.
		insert := func(t *rapid.T) {
			offer := wire.ToBarrier{Component: rapid.IntRange(0, 1).Draw(t, "component")}
			keys := rapid.SliceOfNDistinct(rapid.IntRange(0, 5), 0, 3, rapid.ID).Draw(t, "keys")
			for _, key := range keys {
				offer.Keys = append(offer.Keys, fmt.Sprint(key))
			}
			err := m.write(offer, keys...)
			if slices.ContainsFunc(keys, func(key int) bool {
				has, started := incomplete[key]
				return started && has.component == offer.Component
			}) {
				check.Fails(t, err, wire.InvalidArgument)
				return
			}
			check.OK(t, err)
			for _, key := range keys {
				if has, started := incomplete[key]; started {
					delete(incomplete, key)
					ready = append(ready, [2]int{has.arrival, key})
				} else {
					m.written++
					incomplete[key] = partialKey{offer.Component, m.written}
				}
			}
			slices.SortFunc(ready, func(a, b [2]int) int { return a[0] - b[0] })
		}
		t.Repeat(map[string]func(*rapid.T){
			"insert": insert, "insert again": insert,
			"take": func(t *rapid.T) {
				count, keep := rapid.IntRange(1, 3).Draw(t, "count"), rapid.Bool().Draw(t, "keep")
				values, err := m.read(reader, wire.Next{Count: int64(count)}, keep)
				if count > len(ready) {
					check.Fails(t, err, wire.WaitEnded)
					return
				}
				for i := range count {
					check.Equal(t, values[i], ready[i][1])
				}
				if keep {
					ready = ready[count:]
				}
			},
			"": func(t *rapid.T) {
				want := wire.ControlReply{Ready: int64(len(ready)), Incomplete: int64(len(incomplete))}
				check.Equal(t, check.Must(m.do(wire.ActionSize)), want)
			},
		})
		m.checkFreed(t, reader)
	})
}

// However workers race, die and write, and readers come and go, each iterator gets its epoch whole and in order.
func TestEveryPassOverASequenceIsWhole(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		m := newModel(wire.Spec{Kind: wire.Sequence, Name: "q", Components: oneInt8, Capacity: 4})
		length := rapid.IntRange(0, 6).Draw(t, "length")
		owned := m.spec
		owned.Private = true
		check.OK(t, m.writer.Supervise(wire.SuperviseRequest{Spec: owned, Crew: 1}))
		planNext := func() {
			check.Must(m.writer.Plan(wire.PlanRequest{Spec: m.spec, Plan: wire.Plan{Length: int64(length)}, Crew: 1}))
		}
		planNext()
		workers, leases := [2]client{m.connect(2), m.connect(3)}, [2]wire.Lease{}
		work := func(w int) {
			if lease := &leases[w]; lease.Count == 0 {
				request := wire.LeaseRequest{Spec: m.spec, Crew: 1, Most: 2, Workers: 1}
				orGiveUp(workers[w].Lease(0, request, func(r wire.LeaseReply, _ error) { *lease = r.Lease }))
			} else {
				offer := wire.ToSequence{Pass: lease.Pass, Position: lease.First}
				tensor := layout.Tensor{DType: wire.Int8, Shape: []int64{1}}
				value := int(lease.Pass-1)*10 + int(lease.First)
				orGiveUp(workers[w].write(m.spec, offer, tensor, []int{value}, func(error) {}))
				lease.First, lease.Count = lease.First+1, lease.Count-1
			}
		}
		type progress struct{ number, epoch, taken int }
		reader, iterators, epochs := m.connect(4), [2]progress{}, 0
		// next reports whether the iterator has got an answer.
		next := func(it *progress, keep bool) bool {
			if it.number == 0 {
				*it, epochs = progress{number: epochs + 1, epoch: epochs}, epochs+1
				planNext()
			}
			values, err := m.read(
				reader,
				wire.Next{Count: 1, Iterator: uint64(it.number)},
				keep,
			)
			switch {
			case errors.Is(err, wire.WaitEnded):
				return false
			case it.taken == length:
				check.Fails(t, err, errEndOfEpoch)
				*it = progress{}
			default:
				check.Equal(t, values, []int{it.epoch*10 + it.taken})
				if keep {
					it.taken++
				}
			}
			return true
		}
		which := rapid.IntRange(0, 1)
		t.Repeat(map[string]func(*rapid.T){
			"work": func(t *rapid.T) { work(which.Draw(t, "worker")) },
			"read": func(t *rapid.T) { next(&iterators[which.Draw(t, "iterator")], rapid.Bool().Draw(t, "keep")) },
			"make progress": func(t *rapid.T) {
				it := &iterators[which.Draw(t, "iterator")]
				for rounds := 0; !next(it, true); rounds++ {
					check.Equal(t, rounds < 50, true)
					work(0)
					work(1)
				}
			},
			"kill": func(t *rapid.T) {
				w := which.Draw(t, "worker")
				workers[w].disconnect()
				workers[w], leases[w] = m.connect(5), wire.Lease{}
			},
			"drop": func(t *rapid.T) {
				it := &iterators[which.Draw(t, "iterator")]
				reader.leaveIterator("q", 0, uint64(it.number))
				*it = progress{}
			},
		})
		m.checkFreed(t, reader, workers[0], workers[1])
	})
}
