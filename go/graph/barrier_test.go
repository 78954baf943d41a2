//go:build cgo

package graph_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// A pairs is a barrier of two int32 scalars. A key's value is its first byte plus the component.
type pairs struct {
	*graph.Barrier
	*tftest.Rig
}

func withPairs(t *testing.T, test func(*testing.T, pairs)) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		test(t, pairs{graph.NewBarrier(r.Scope, barrierOf(home, twoInts...)), r})
	})
}

func (p pairs) insert(component int, keys ...string) *tf.Operation {
	values := make([]int32, len(keys))
	for i, key := range keys {
		values[i] = int32(key[0]) + int32(component)
	}
	return p.InsertMany(p.Scope, component, p.Const(keys), p.Const(values))
}

func (p pairs) complete(keys ...string) {
	for _, key := range keys {
		p.Do(p.insert(0, key), p.insert(1, key))
	}
}

func (p pairs) takeKeys(count int32, small bool) tf.Output {
	return p.TakeMany(p.Scope, p.Const(count), small).Keys
}

func (p pairs) close(cancel bool) *tf.Operation { return p.Close(p.Scope, cancel) }

func (p pairs) hasSizes(ready, incomplete int32) {
	p.Gives([]tf.Output{p.ReadySize(p.Scope), p.IncompleteSize(p.Scope)}, ready, incomplete)
}

func TestReadyKeysLeaveInOrderOfArrival(t *testing.T) {
	withPairs(t, func(t *testing.T, p pairs) {
		for _, keys := range [][]string{{"a"}, {}, {"b"}, {"c", "d"}} {
			p.Do(p.insert(1, keys...))
		}
		p.Do(p.insert(0, "c"))
		p.Do(p.insert(0, "b"))
		p.hasSizes(2, 2)
		batch := p.TakeMany(p.Scope, p.Const(int32(2)), false)
		check.Equal(t, p.Do(batch.Indices, batch.Keys, batch.Values), []any{
			[]int64{
				math.MinInt64 + 1,
				math.MinInt64 + 2,
			},
			[]string{"b", "c"},
			[]int32{'b', 'c'},
			[]int32{'b' + 1, 'c' + 1},
		})
		p.Do(p.insert(0, "b")) // A ready key was forgotten.
		p.hasSizes(0, 3)
		p.Gives(p.takeKeys(0, false), []string{})
	})
}

func TestTakersWaitInOrder(t *testing.T) {
	withPairs(t, func(t *testing.T, p pairs) {
		large, small := p.Blocked(t.Context(), p.takeKeys(2, true)), p.Blocked(t.Context(), p.takeKeys(1, false))
		p.complete("a", "b", "c")
		check.Equal(
			t,
			[][]any{check.Must(large()), check.Must(small())},
			[][]any{{[]string{"a", "b"}}, {[]string{"c"}}},
		)
	})
}

func TestCloseLetsIncompleteKeysFinish(t *testing.T) {
	withPairs(t, func(t *testing.T, p pairs) {
		p.complete("a")
		p.Do(p.insert(0, "b", "c"))
		p.Do(p.close(false))
		p.Fails(p.close(false), tf.Cancelled, "is already closed")
		p.Fails(p.insert(0, "new"), tf.Cancelled, "is closed, but attempted to insert a brand new key")
		p.Fails(
			p.takeKeys(4, false),
			tf.OutOfRange,
			"is closed and has insufficient elements (requested 4, total size 3)",
		)
		p.Gives(p.takeKeys(4, true), []string{"a"})
		p.Fails(p.takeKeys(4, true), tf.OutOfRange)
		waiting := p.Blocked(t.Context(), p.takeKeys(1, false))
		p.Do(p.insert(1, "b"))
		check.Equal(t, check.Must(waiting()), []any{[]string{"b"}})
		p.Do(p.insert(1, "c"))
		p.Fails(p.insert(1, "c"), tf.Cancelled, "is closed.  Pending enqueues cancelled")
		p.Gives(p.takeKeys(1, false), []string{"c"})
		p.Fails(p.takeKeys(0, false), tf.OutOfRange)
	})
}

func TestCancelDropsIncompleteKeys(t *testing.T) {
	withPairs(t, func(t *testing.T, p pairs) {
		p.complete("a")
		p.Do(p.insert(0, "b"))
		waiting := p.Blocked(t.Context(), p.takeKeys(2, false))
		p.Do(p.close(false))
		p.Do(p.close(true))
		check.Fails(t, check.ErrorOf(waiting()), tf.OutOfRange, "is closed and has insufficient elements")
		p.Fails(p.insert(1, "b"), tf.Cancelled, "Pending enqueues cancelled")
		p.hasSizes(1, 0)
		p.Gives(p.takeKeys(1, false), []string{"a"})
	})
}

func TestATakeCanBeEnded(t *testing.T) {
	withPairs(t, func(t *testing.T, p pairs) {
		_ = p.Cancel(p.takeKeys(1, false), "was cancelled")
		p.complete("a")
		p.hasSizes(1, 0)
		waiting := p.Blocked(t.Context(), p.takeKeys(2, false))
		check.OK(t, p.Session.Close())
		check.Fails(t, check.ErrorOf(waiting()), tf.Cancelled)
	})
}

func TestBadRuns(t *testing.T) {
	withPairs(t, func(_ *testing.T, p pairs) {
		p.Do(p.insert(0, "a"))
		p.Fails(p.insert(0, "a"), tf.InvalidArgument, "already has a value for component")
		p.Fails(
			p.TakeMany(p.Scope, p.Opaque([]int32{1, 2}), false).Keys,
			tf.InvalidArgument,
			"num_elements must be a scalar",
		)
		insert := func(values any) *tf.Operation {
			return p.InsertMany(p.Scope, 1, p.Const([]string{"a"}), p.Opaque(values))
		}
		p.Fails(insert([][]int32{{}}), tf.InvalidArgument, "Tensors with no elements are not supported")
		p.Fails(insert([][]int32{{1, 2}}), tf.InvalidArgument, "Shape mismatch in tuple component")
	})
}

func TestSharersOfABarrierMustAgree(t *testing.T) {
	inBothHomes(t, func(_ *testing.T, r *tftest.Rig, home graph.Home) {
		declare := func(component graph.Component) *graph.Barrier {
			config := barrierOf(home, component)
			config.Name = "shared"
			return graph.NewBarrier(r.Scope, config)
		}
		r.Do(declare(oneInt[0]).InsertMany(r.Scope, 0, r.Const([]string{"a"}), r.Const([]int32{1})))
		r.Gives(declare(oneInt[0]).ReadySize(r.Scope), int32(1))
		refuses := func(other graph.Component, phrases ...string) {
			r.Fails(declare(other).ReadySize(r.Scope), tf.InvalidArgument, phrases...)
		}
		refuses(graph.Component{DType: tf.Float}, "has component types", "but requested")
		refuses(graph.Component{DType: tf.Int32, Shape: tf.MakeShape(2)}, "has component shapes")
	})
}

func TestBarrierGraphs(t *testing.T) {
	for _, home := range []graph.Home{graph.InSession(), graph.InStore("unused")} {
		declare := func(shape ...int64) (*op.Scope, *graph.Barrier) {
			s, component := op.NewScope(), graph.Component{DType: tf.Int32, Shape: tf.MakeShape(shape...)}
			return s, graph.NewBarrier(s, barrierOf(home, component))
		}
		s, barrier := declare(3)
		two := op.Const(s, int32(2))
		full, small := barrier.TakeMany(s, two, false), barrier.TakeMany(s, two, true)
		check.Equal(
			t,
			fmt.Sprint(full.Indices.Shape(), full.Keys.Shape(), full.Values[0].Shape(), small.Values[0].Shape()),
			"[2] [2] [2, 3] [?, 3]",
		)
		barrier.TakeMany(s, op.Const(s, int32(-1)), false)
		check.Fails(t, s.Err(), tf.InvalidArgument, "cannot take -1")

		insert := func(component int, values any, shape ...int64) error {
			s, barrier := declare(shape...)
			barrier.InsertMany(s, component, op.Const(s, []string{"a"}), op.Const(s, values))
			return s.Err()
		}
		for phrase, err := range map[string]error{
			"must be fully defined":            insert(0, []int32{1}, -1),
			"Empty tensors are not supported":  insert(0, []int32{1}, 0),
			"The component ID is out of range": insert(1, []int32{1}),
			"Datatypes do not match":           insert(0, []int8{1}),
			"are incompatible":                 insert(0, []int32{}),
		} {
			check.Fails(t, err, tf.InvalidArgument, phrase)
		}
	}
}

func TestABarrierInAStoreDropsKeysAndTakesWhatIsReady(t *testing.T) {
	r, config := tftest.NewRig(t), barrierOf(inNewStore(t), twoInts...)
	p := pairs{graph.NewBarrier(r.Scope, config), r}
	p.complete("a", "b", "c", "d")
	p.Do(p.insert(0, "e"))
	p.Gives(p.Remove(p.Scope, p.Const([]string{"b", "e", "z"})), int32(2))
	upToTwo := p.TakeUpTo(p.Scope, p.Const(int32(2))).Keys
	check.Equal(t, upToTwo.Shape(), tf.MakeShape(-1))
	p.Gives(upToTwo, []string{"a", "c"})
	p.Gives(upToTwo, []string{"d"})

	config.Expiry = 20 * time.Millisecond
	p = pairs{graph.NewBarrier(r.Scope, config), r}
	p.Do(p.insert(0, "a"))
	p.Do(p.close(false))
	p.Fails(p.TakeUpTo(p.Scope, p.Const(int32(2))).Keys, tf.OutOfRange) // It waits until the key has expired.
	p.hasSizes(0, 0)
}

func TestABarrierInASessionSaysWhatItLacks(t *testing.T) {
	config := barrierOf(graph.InSession(), twoInts[0])
	for what, build := range map[string]func(*op.Scope){
		"TakeUpTo": func(s *op.Scope) { graph.NewBarrier(s, config).TakeUpTo(s, op.Const(s, int32(1))) },
		"Remove":   func(s *op.Scope) { graph.NewBarrier(s, config).Remove(s, op.Const(s, []string{"a"})) },
		"Expiry": func(s *op.Scope) {
			graph.NewBarrier(s, graph.BarrierConfig{Home: config.Home, Components: config.Components, Expiry: 1})
		},
	} {
		scope := op.NewScope()
		build(scope)
		check.Fails(t, scope.Err(), tf.Unimplemented, what, "InStore")
	}
}
