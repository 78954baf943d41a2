package plasma_test

import (
	"context"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// areaWithLane returns both ends of an empty area, after enough elements for a lane to open.
func areaWithLane(t *testing.T, writer, reader *plasma.Client) (in, out *plasma.StagingArea) {
	config := plasma.StagingConfig{Capacity: 4}
	in, out = must(writer.StagingArea(t.Context(), "a", config)), must(reader.StagingArea(t.Context(), "a", config))
	for range 12 {
		check.OK(t, in.Put(t.Context(), vector(int32(0))))
		must(out.Get(t.Context())).Release()
	}
	return in, out
}

func TestGoroutinesShareALaneThatKeepsClosing(t *testing.T) {
	t.Run("one reader", func(t *testing.T) { shareALane(t, 1) })
	t.Run("three readers", func(t *testing.T) { shareALane(t, 3) })
}

func shareALane(t *testing.T, readers int) {
	const goroutines, each = 3, 2000
	writer, reader := twoClients(t, 1<<20)
	in, out := areaWithLane(t, writer, reader)
	outs := []*plasma.StagingArea{out, in, must(reader.StagingArea(t.Context(), "a", plasma.StagingConfig{}))}
	var group sync.WaitGroup
	var got [goroutines][]int32
	for g := range int32(goroutines) {
		group.Go(func() {
			for i := range int32(each) {
				check.OK(t, in.Put(t.Context(), vector(i*goroutines+g, 0)))
			}
		})
		group.Go(func() {
			out := outs[int(g)%readers]
			for i := range each {
				if got[g] = append(got[g], first[int32](must(out.Get(t.Context())))); i%200 == 0 {
					check.OK(t, in.EndEpoch(t.Context()))
				}
			}
		})
	}
	group.Wait()
	seen := map[int32]bool{}
	for _, values := range got {
		last := [goroutines]int32{-1, -1, -1}
		for _, value := range values {
			check.Equal(t, value > last[value%goroutines], true)
			seen[value], last[value%goroutines] = true, value
		}
	}
	check.Equal(t, len(seen), goroutines*each)
	must(writer.Create(t.Context(), plasma.NewObjectID(), 1<<20, nil)).Abort() // All the memory is free again.
}

func TestALaneKeepsViewsPlacesAndDrafts(t *testing.T) {
	writer, reader := twoClients(t, 1<<20)
	in, out := areaWithLane(t, writer, reader)
	shape := []plasma.Component{{DType: plasma.Int32, Shape: []int64{1}}}
	check.Fails(t, in.PutInPlace(t.Context(), shape, func([]plasma.Tensor) error { return os.ErrClosed }), os.ErrClosed)
	for i := range int32(4) {
		check.OK(t, in.Put(soon(t), vector(i)))
	}
	check.Fails(t, in.Put(soon(t), vector(int32(4))), context.DeadlineExceeded, "make room")
	kept := must(out.Get(t.Context()))
	check.OK(t, in.PutInPlace(t.Context(), shape, func(tensors []plasma.Tensor) error {
		must(plasma.Values[int32](tensors[0]))[0] = 5
		return out.Clear(t.Context()) // This closes the lane.
	}))
	check.Equal(t, first[int32](must(out.Get(t.Context()))), 5)
	areaWithLane(t, writer, reader)
	check.Equal(t, first[int32](kept), 0)
}

func TestAWaitInALaneEnds(t *testing.T) {
	writer, reader := twoClients(t, 1<<20)
	_, out := areaWithLane(t, writer, reader)
	check.Fails(t, check.ErrorOf(out.Get(soon(t))), context.DeadlineExceeded, "waiting for elements")
	time.AfterFunc(20*time.Millisecond, func() { _ = reader.Close() })
	check.Fails(t, check.ErrorOf(out.Get(t.Context())), plasma.ErrClosed)
}
