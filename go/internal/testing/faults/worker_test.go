//go:build faults

package faults

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A worker repeats a cycle of every operation. Each tensor is filled with one number, its tag, that no
// other has. A worker puts before it takes, so it never waits for long. It logs each step in a file, its
// journal:
//
//	offering TAG, offered TAG   before and after an element goes into the area or the barrier
//	taking 0, took TAG          before and after one comes out, whole
//	stored TAG                  after the put of an object that stays in the store
//	done 0, failed 0            at the end

// sizes has a small tensor's length and a large one's. Only the small one travels inside a request.
var sizes = []int64{16, 40_000}

var barrierConfig = plasma.BarrierConfig{Components: []plasma.Component{
	{DType: plasma.Int64, Shape: sizes[:1]}, {DType: plasma.Int64, Shape: sizes[1:]},
}}

var areaConfig = plasma.StagingConfig{Components: []plasma.Component{{DType: plasma.Int64}}}

func idOf(tag int64) (id plasma.ObjectID) {
	binary.LittleEndian.PutUint64(id[:], uint64(tag))
	return id
}

func filled(tag int64, shape ...int64) plasma.Tensor {
	return check.Must(plasma.NewTensor(slices.Repeat([]int64{tag}, int(shape[len(shape)-1])), shape...))
}

func tagIn(tensors []plasma.Tensor) int64 {
	tag := check.Must(plasma.Values[int64](tensors[0]))[0]
	for _, tensor := range tensors {
		if values := check.Must(plasma.Values[int64](tensor)); slices.Min(values) != tag || slices.Max(values) != tag {
			panic(fmt.Sprintf("tensor %d is torn", tag))
		}
	}
	return tag
}

func takeTag(element *plasma.Element, err error) int64 {
	defer check.Must(element, err).Release()
	return tagIn(element.Tensors)
}

var goWorkers = map[string]func(_ context.Context, _ *plasma.Client, journal io.Writer, cycles, number int64){
	"go": work, "go-area": churnArea, "hoarder": hoard,
}

func work(ctx context.Context, client *plasma.Client, journal io.Writer, cycles, number int64) {
	note := func(format string, values ...any) { check.Must(fmt.Fprintf(journal, format+"\n", values...)) }
	area := check.Must(client.StagingArea(ctx, "area", areaConfig))
	barrier := check.Must(client.Barrier(ctx, "barrier", barrierConfig))
	for tag := number << 32; tag < number<<32+3*cycles; tag++ {
		for _, size := range sizes {
			check.Must(0, client.PutTensor(ctx, idOf(tag), filled(tag, size)))
			view := check.Must(client.Get(ctx, idOf(tag)))
			check.Must(0, client.Delete(ctx, idOf(tag)))
			note("offering %d", tag)
			check.Must(0, area.Put(ctx, filled(tag, size)))
			note("offered %d\ntaking 0", tag)
			note("took %d", takeTag(area.Get(ctx)))
			if tagIn(check.Must(view.Tensors())) != tag {
				panic("a held object was overwritten")
			}
			view.Release()
			tag++
		}
		note("offering %d", tag)
		for component, size := range sizes {
			keys := []string{strconv.FormatInt(tag, 10)}
			check.Must(0, barrier.InsertMany(ctx, component, keys, filled(tag, 1, size)))
		}
		note("offered %d\ntaking 0", tag)
		note("took %d", takeTag(barrier.TakeMany(ctx, 1, false)))
	}
}

// churnArea only puts and takes, until it is killed. So the area has a lane, with every worker as a reader.
func churnArea(ctx context.Context, client *plasma.Client, journal io.Writer, _, number int64) {
	area := check.Must(client.StagingArea(ctx, "area", areaConfig))
	for tag := number << 32; ; tag++ {
		check.Must(fmt.Fprintln(journal, "offering", tag))
		check.Must(0, area.Put(ctx, filled(tag, sizes[0])))
		check.Must(fmt.Fprintf(journal, "offered %d\ntaking 0\n", tag))
		check.Must(fmt.Fprintln(journal, "took", takeTag(area.Get(ctx))))
	}
}

// hoard puts objects that it never deletes, and reads earlier ones, until it is killed. So the store is full, and all
// the workers wait for its disk.
func hoard(ctx context.Context, client *plasma.Client, journal io.Writer, _, number int64) {
	for first, count := number<<32, int64(1); ; count++ {
		tag := first + count - 1
		check.Must(0, client.PutTensor(ctx, idOf(tag), filled(tag, sizes[1])))
		check.Must(fmt.Fprintln(journal, "stored", tag))
		tag = first + rand.N(count)
		view := check.Must(client.Get(ctx, idOf(tag)))
		if tagIn(check.Must(view.Tensors())) != tag {
			panic("another object came back")
		}
		view.Release()
		time.Sleep(3 * time.Millisecond)
	}
}
