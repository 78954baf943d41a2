//go:build cgo

package graph_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// A pipeline prefetches from an area that a client fills.
type pipeline struct {
	*tftest.Rig
	t       *testing.T
	source  *plasma.StagingArea
	running *graph.Prefetch
	values  []tf.Output
}

func newPipeline(t *testing.T, config graph.PrefetchConfig, timeout time.Duration) pipeline {
	socket, client := tftest.Store(t)
	r := tftest.NewRig(t)
	area := graph.StagingConfig{Home: graph.InStore(socket), Name: "in", Components: oneInt, Timeout: timeout}
	config.Source = graph.FromStagingArea(graph.NewStagingArea(r.Scope, area))
	prefetcher := graph.NewPrefetcher(r.Scope.WithDevice("/gpu:0"), config)
	check.OK(t, r.Scope.Err())
	running := prefetcher.Start(r.Session)
	t.Cleanup(func() { running.Close() })
	source := check.Must(client.StagingArea(t.Context(), "in", plasma.StagingConfig{}))
	return pipeline{r, t, source, running, prefetcher.Values}
}

func (p pipeline) put(values ...int32) {
	for _, value := range values {
		check.OK(p.t, p.source.Put(p.t.Context(), check.Must(plasma.NewTensor([]int32{value}))))
	}
}

func (p pipeline) leavesInTheStore(count int) {
	check.Eventually(p.t, "it has read ahead", func() bool { return check.Must(p.source.Size(p.t.Context())) == count })
}

func drain(t *testing.T, running *graph.Prefetch, output tf.Output) (values []any) {
	for {
		results, err := running.Step(t.Context(), nil, []tf.Output{output}, nil)
		if errors.Is(err, io.EOF) {
			return values
		}
		check.OK(t, err)
		values = append(values, results[0].Value())
		results[0].Close()
	}
}

func TestPrefetchPrimesAndDrains(t *testing.T) {
	p := newPipeline(t, graph.PrefetchConfig{Depth: 2}, 0)
	time.Sleep(250 * time.Millisecond) // It outlasts several waits for nothing.
	p.put(1, 2, 3, 4, 5)
	p.leavesInTheStore(2)
	check.OK(t, p.source.Close(t.Context()))
	check.Equal(t, drain(t, p.running, p.values[0]), []any{int32(1), int32(2), int32(3), int32(4), int32(5)})
	check.Equal(t, p.running.Close(), 0)
}

func TestStopLosesNothing(t *testing.T) {
	for delay := range 20 {
		p := newPipeline(t, graph.PrefetchConfig{Depth: 3}, 0)
		time.AfterFunc(time.Duration(delay)*time.Millisecond, p.running.Stop)
		p.put(make([]int32, 50)...)
		check.Equal(t, len(drain(t, p.running, p.values[0]))+check.Must(p.source.Size(t.Context())), 50)
	}
}

func TestAStepThatIsCancelledKeepsItsElement(t *testing.T) {
	p := newPipeline(t, graph.PrefetchConfig{Depth: 1}, 0)
	empty := graph.NewBarrier(p.Scope, barrierOf(graph.InSession(), oneInt...))
	forEver := empty.TakeMany(p.Scope, p.Const(int32(1)), false).Keys
	step := func(targets ...*tf.Operation) error {
		return check.ErrorOf(p.running.Step(check.Within(t, 300*time.Millisecond), nil, p.values, targets))
	}
	check.Fails(t, step(), context.DeadlineExceeded)
	p.put(1, 2, 3, 4)
	check.Fails(t, step(forEver.Op), context.DeadlineExceeded)
	check.Equal(t, check.Must(p.running.Step(t.Context(), nil, p.values, nil))[0].Value(), any(int32(1)))
	failure := op.Assert(p.Scope, p.Const(false), p.values)
	check.Fails(
		t,
		check.ErrorOf(p.running.Step(t.Context(), nil, nil, []*tf.Operation{failure})),
		tf.InvalidArgument,
		"[2]",
	)
	p.leavesInTheStore(0)
	check.Equal(t, p.running.Close(), 2)
	check.Fails(t, step(), io.EOF)
}

func TestTheEndOfReadingIsReported(t *testing.T) {
	p := newPipeline(t, graph.PrefetchConfig{Depth: 1}, time.Millisecond)
	check.Fails(t, check.ErrorOf(p.running.Step(t.Context(), nil, p.values, nil)), tf.DeadlineExceeded)
	p = newPipeline(t, graph.PrefetchConfig{Depth: 1}, 0)
	check.OK(t, p.Close())
	check.Equal(t, errors.Is(check.ErrorOf(p.running.Step(t.Context(), nil, p.values, nil)), io.EOF), false)
}

func TestPrefetchOfObjectsCanStartAgain(t *testing.T) {
	socket, client := tftest.Store(t)
	r, ids := tftest.NewRig(t), make(chan plasma.ObjectID, 3)
	prefetcher := graph.NewPrefetcher(r.Scope, graph.PrefetchConfig{
		Source:  graph.FromObjects(ids, oneInt, graph.ReadOptions{Socket: socket, Delete: true}),
		Prepare: func(s *op.Scope, values []tf.Output) []tf.Output { return []tf.Output{op.Neg(s, values[0])} },
	})
	offer := func(value int32) {
		id := plasma.NewObjectID()
		ids <- id
		check.OK(t, client.PutTensor(t.Context(), id, check.Must(plasma.NewTensor([]int32{value}))))
	}
	first := prefetcher.Start(r.Session)
	offer(1)
	check.Eventually(t, "it is read", func() bool { return len(check.Must(client.List(t.Context()))) == 0 })
	check.Equal(t, first.Close(), 1)

	second := prefetcher.Start(r.Session)
	defer second.Close()
	offer(2)
	offer(3)
	close(ids)
	check.Equal(t, drain(t, second, prefetcher.Values[0]), []any{int32(-2), int32(-3)})
}

func TestPrefetchOfBatches(t *testing.T) {
	r := tftest.NewRig(t)
	barrier := graph.NewBarrier(r.Scope, barrierOf(inNewStore(t), oneInt...))
	prefetcher := graph.NewPrefetcher(r.Scope, graph.PrefetchConfig{Source: graph.FromBarrier(barrier, 2)})
	running := prefetcher.Start(r.Session)
	defer running.Close()
	r.Do(barrier.InsertMany(r.Scope, 0, r.Const([]string{"a", "b", "c"}), r.Const([]int32{1, 2, 3})))
	r.Do(barrier.Close(r.Scope, false))
	check.Equal(t, drain(t, running, prefetcher.Values[1]), []any{[]int32{1, 2}, []int32{3}})
}

func TestAPrefetcherShowsWhereEpochsEnd(t *testing.T) {
	p := newPipeline(t, graph.PrefetchConfig{Epochs: true}, 0)
	for _, epoch := range [][]int32{{1, 2}, {}, {3, 4, 5, 6}} {
		p.put(epoch...)
		time.Sleep(150 * time.Millisecond) // The reader waits more than once before the epoch ends.
		check.OK(t, p.source.EndEpoch(t.Context()))
	}
	check.OK(t, p.source.Close(t.Context()))
	var seen []any
	for {
		results, err := p.running.Step(t.Context(), nil, p.values, nil)
		switch {
		case errors.Is(err, io.EOF):
			check.Equal(t, fmt.Sprint(seen), "[1 2 end end 3 4 5 6 end]")
			return
		case errors.Is(err, graph.ErrEndOfEpoch):
			seen = append(seen, "end")
		default:
			check.OK(t, err)
			seen = append(seen, results[0].Value())
		}
	}
}

func TestTheIncompleteKeysOfAClosedBarrierAreWaitedFor(t *testing.T) {
	readers := map[string]func(*tftest.Rig, graph.BarrierConfig) (*graph.Barrier, func() []any){
		"FromBarrier": func(r *tftest.Rig, config graph.BarrierConfig) (*graph.Barrier, func() []any) {
			barrier := graph.NewBarrier(r.Scope, config)
			prefetcher := graph.NewPrefetcher(r.Scope, graph.PrefetchConfig{Source: graph.FromBarrier(barrier, 3)})
			return barrier, func() []any {
				running := prefetcher.Start(r.Session)
				defer running.Close()
				return drain(t, running, prefetcher.Values[0])
			}
		},
		"Gather": func(r *tftest.Rig, config graph.BarrierConfig) (*graph.Barrier, func() []any) {
			gather := graph.NewGather(r.Scope, graph.GatherConfig{Barrier: config, BatchSize: 3})
			return gather.Barrier, func() []any {
				return []any{check.Must(r.Run(nil, []tf.Output{gather.Batch.Keys}, nil))[0].Value()}
			}
		},
	}
	for name, build := range readers {
		r := tftest.NewRig(t)
		barrier, read := build(r, barrierOf(inNewStore(t), oneInt[0], oneInt[0]))
		keys, values := r.Const([]string{"a", "b"}), r.Const([]int32{1, 2})
		complete := barrier.InsertMany(r.Scope, 1, keys, values)
		r.Do(barrier.InsertMany(r.Scope, 0, keys, values))
		r.Do(barrier.Close(r.Scope, false))
		inserted := make(chan error, 1)
		time.AfterFunc(300*time.Millisecond, func() { inserted <- check.ErrorOf(r.Try(t.Context(), complete)) })
		check.Equal(t, fmt.Sprint(name, read()), name+"[[a b]]")
		check.OK(t, <-inserted)
	}
}
