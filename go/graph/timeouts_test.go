//go:build cgo

package graph_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

const polledCount = 400

// pollAll calls put for each number, at random times, and requires that runs with a short deadline get them all.
func pollAll(t *testing.T, r *tftest.Rig, put func(int32), take tf.Output) {
	var producer sync.WaitGroup
	defer producer.Wait()
	producer.Go(func() {
		pauses := rand.New(rand.NewPCG(1, 1))
		for number := range int32(polledCount) {
			time.Sleep(time.Duration(pauses.Int64N(int64(2 * time.Millisecond))))
			put(number)
		}
	})
	for next, giveUp := int32(0), time.Now().Add(time.Minute); next < polledCount; {
		values, err := r.Try(check.Within(t, time.Millisecond), take)
		if errors.Is(err, context.DeadlineExceeded) && time.Now().Before(giveUp) {
			continue
		}
		check.OK(t, err)
		check.Equal(t, values, []any{next})
		next++
	}
}

func TestPollingAnAreaGetsEveryElement(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		area := graph.NewStagingArea(r.Scope, graph.StagingConfig{Home: home, Components: oneInt})
		number := op.Placeholder(r.Scope, tf.Int32, op.PlaceholderShape(tf.ScalarShape()))
		put := area.Put(r.Scope, number)
		pollAll(t, r, func(n int32) { r.Do(put, tftest.Feeds{number: check.Must(tf.NewTensor(n))}) },
			area.Get(r.Scope)[0])
	})
}

func TestPollingAGatherGetsEveryBatch(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		socket, client := tftest.Store(t)
		s := r.Scope
		gather := graph.NewGather(s, graph.GatherConfig{BatchSize: 1, Barrier: barrierOf(home, oneInt...)})
		id := plasma.NewObjectID()
		collect := gather.Collect(s, 0, graph.ID(s, id), graph.ReadOptions{Socket: socket, Delete: true})
		pollAll(t, r, func(n int32) {
			key := check.Must(plasma.NewStringTensor([]string{strconv.Itoa(int(n))}, 1))
			row := check.Must(plasma.NewTensor([]int32{n}, 1))
			check.OK(t, client.PutTensors(t.Context(), id, []plasma.Tensor{key, row}))
			r.Do(collect)
		}, op.Squeeze(s, gather.Batch.Values[0]))
	})
}

func TestATakeIsUndoneWhenAnotherOfItsStepTimesOut(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		s, config := r.Scope, graph.StagingConfig{Home: home, Components: oneInt}
		full, empty := graph.NewStagingArea(s, config), graph.NewStagingArea(s, config)
		sum := op.Add(s, full.Get(s)[0], empty.Get(s)[0])
		r.Do(full.Put(s, r.Const(int32(1))))
		r.Do(full.Put(s, r.Const(int32(2))))
		check.Fails(t, check.ErrorOf(r.Try(check.Within(t, 200*time.Millisecond), sum)), context.DeadlineExceeded)
		r.Do(empty.Put(s, r.Const(int32(10))))
		r.Gives(sum, int32(11))
		r.Gives(full.Get(s), int32(2))
	})
}

func TestAStepThatHasPassedItsElementOnSaysSo(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		s, config := r.Scope, graph.StagingConfig{Home: home, Components: oneInt}
		from, to := graph.NewStagingArea(s, config), graph.NewStagingArea(s, config)
		empty := graph.NewStagingArea(s, config)
		r.Do(from.Put(s, r.Const(int32(1))))
		_, err := r.Try(check.Within(t, 500*time.Millisecond), to.Put(s, from.Get(s)...), empty.Get(s))
		check.Fails(t, err, context.DeadlineExceeded, "consumed what 1 of its ops took, and made 1 puts")
		r.Gives(to.Get(s), int32(1))
		r.Gives(from.Size(s), int32(0))
	})
}

func TestACancelledRunDoesNotSayThatItsQueueIsClosed(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		area := graph.NewStagingArea(r.Scope, graph.StagingConfig{Home: home, Capacity: 1, Components: oneInt})
		put := area.Put(r.Scope, r.Const(int32(1)))
		r.Do(put)
		check.Equal(t, errors.Is(r.Cancel(put), plasma.ErrQueueClosed), false)
	})
}
