//go:build cgo

package graph_test

import (
	"context"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// TensorFlow moves a kernel to the thread of its neighbours after about 90 quick runs, so a test
// needs many more steps than that.
const manySteps = 3000

// A countingArea is an area in a session, whose puts stage the number that each step is fed.
type countingArea struct {
	*graph.StagingArea
	rig    *tftest.Rig
	number tf.Output
	put    *tf.Operation
}

// step runs the parts with number fed. A step that hangs fails the test.
func (a countingArea) step(t *testing.T, number int32, parts ...any) []any {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	fed := check.Must(tf.NewTensor(number))
	defer fed.Close()
	values, err := a.rig.Try(ctx, append(parts, tftest.Feeds{a.number: fed})...)
	if err != nil {
		t.Fatalf("step %d: %v", number, err)
	}
	return values
}

// withEachPool runs a test with many inter-op threads and with one, both for steps that may move to
// the caller's thread and for steps that must stay on the pool.
func withEachPool(t *testing.T, config graph.StagingConfig, test func(*testing.T, countingArea)) {
	config.Home, config.Components = graph.InSession(), oneInt
	for name, threads := range map[string]byte{"eight threads": 8, "one thread": 1} {
		for suffix, poolOnly := range map[string]bool{"": false, ", pool only": true} {
			t.Run(name+suffix, func(t *testing.T) {
				r := tftest.NewRigWithThreads(t, threads)
				area := countingArea{StagingArea: graph.NewStagingArea(r.Scope, config), rig: r}
				area.number = op.Placeholder(r.Scope, tf.Int32, op.PlaceholderShape(tf.ScalarShape()))
				scope := r.Scope
				if poolOnly { // Assert is stateful, and a step with an unknown stateful kernel stays on the pool.
					scope = scope.WithControlDependencies(op.Assert(scope, r.Opaque(true), []tf.Output{area.number}))
				}
				area.put = area.Put(scope, area.number)
				test(t, area)
			})
		}
	}
}

func TestAGetWaitsForAPutOfItsOwnStep(t *testing.T) {
	withEachPool(t, graph.StagingConfig{}, func(t *testing.T, area countingArea) {
		get := area.Get(area.rig.Scope)
		for i := range int32(manySteps) {
			check.Equal(t, area.step(t, i, get, area.put), []any{i})
		}
	})
}

func TestAPeekWaitsForAPutOfItsOwnStep(t *testing.T) {
	withEachPool(t, graph.StagingConfig{}, func(t *testing.T, area countingArea) {
		peek := area.Peek(area.rig.Scope, area.number)
		for i := range int32(manySteps) {
			check.Equal(t, area.step(t, i, peek, area.put), []any{i})
		}
	})
}

// At a limit of one element, a primed area has no room for the put until the get has run.
func TestAPrimedAreaPutsAndGetsInOneStep(t *testing.T) {
	for name, config := range map[string]graph.StagingConfig{
		"no limit": {}, "capacity": {Capacity: 1}, "memory limit": {MemoryLimit: 4},
	} {
		t.Run(name, func(t *testing.T) {
			withEachPool(t, config, func(t *testing.T, area countingArea) {
				area.step(t, 0, area.put)
				get := area.Get(area.rig.Scope)
				for i := range int32(manySteps) {
					check.Equal(t, area.step(t, i+1, get, area.put), []any{i})
				}
			})
		})
	}
}

func TestAWriterAndAReaderTakeTurns(t *testing.T) {
	withEachPool(t, graph.StagingConfig{Capacity: 1}, func(t *testing.T, area countingArea) {
		get := area.Get(area.rig.Scope)
		written := make(chan error, 1)
		go func() {
			var err error
			for i := int32(0); i < manySteps && err == nil; i++ {
				_, err = area.rig.Try(t.Context(), area.put, tftest.Feeds{area.number: check.Must(tf.NewTensor(i))})
			}
			written <- err
		}()
		for i := range int32(manySteps) {
			check.Equal(t, area.step(t, i, get), []any{i})
		}
		check.OK(t, <-written)
	})
}

func TestACancelledWaitHasNoEffect(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		area := graph.NewStagingArea(r.Scope, graph.StagingConfig{Home: home, Components: oneInt, Capacity: 1})
		cancelWait := func(part any) { _ = r.Cancel(part, "was cancelled") }
		get := area.Get(r.Scope)
		cancelWait(get)
		cancelWait(area.Peek(r.Scope, r.Const(int32(0))))
		r.Do(area.Put(r.Scope, r.Const(int32(1))))
		cancelWait(area.Put(r.Scope, r.Const(int32(2))))
		r.Gives(get, int32(1))
		r.Gives(area.Size(r.Scope), int32(0))
		r.Fails(area.Peek(r.Scope, r.Opaque(int32(-1))), tf.InvalidArgument, "index")

		blocked := r.Blocked(context.WithoutCancel(t.Context()), get)
		check.OK(t, r.Close())
		check.Fails(t, check.ErrorOf(blocked()), tf.Cancelled)
	})
}
