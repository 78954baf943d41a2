package plasma_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func vector[T plasma.Scalar](values ...T) plasma.Tensor {
	return must(plasma.NewTensor(values, int64(len(values))))
}

func first[T plasma.Scalar](element *plasma.Element) T {
	defer element.Release()
	return must(plasma.Values[T](element.Tensors[0]))[0]
}

func TestAnAreaKeepsTheOrderOfEachUsersComponents(t *testing.T) {
	writer, reader := twoClients(t, 1<<20)
	label := plasma.Component{Name: "label", DType: plasma.Int8}
	image := plasma.Component{Name: "image", DType: plasma.Int8, Shape: []int64{-1}}
	config := plasma.StagingConfig{Components: []plasma.Component{label, image}, Capacity: 2}
	in := must(writer.StagingArea(t.Context(), "a", config))
	check.OK(t, in.Put(t.Context(), vector[int8](1), vector[int8](2, 3)))
	layout := []plasma.Component{{DType: plasma.Int8}, {DType: plasma.Int8, Shape: []int64{2}}}
	check.Fails(t, in.PutInPlace(t.Context(), layout, func([]plasma.Tensor) error { return os.ErrClosed }),
		os.ErrClosed)
	check.OK(t, in.PutInPlace(t.Context(), layout, func(tensors []plasma.Tensor) error {
		tensors[0].Bytes()[0], tensors[1].Bytes()[0] = 4, 5
		return nil
	}))
	check.Fails(t, in.Put(soon(t), vector[int8](1), vector[int8](1)), context.DeadlineExceeded, "make room")
	check.Fails(t, in.Put(t.Context(), vector[int8](1), vector[int16](1)), plasma.ErrInvalid, "int8, not int16")

	out := must(reader.StagingArea(t.Context(), "a", plasma.StagingConfig{}))
	check.Equal(t, first[int8](must(out.Peek(t.Context(), 1))), 5)
	element := must(out.Get(t.Context()))
	check.Equal(t, element.Names, []string{"image", "label"})
	check.Equal(t, first[int8](element), 2)
	check.OK(t, out.Close(t.Context()))
	check.Fails(t, in.Put(t.Context(), vector[int8](1), vector[int8](1)), plasma.ErrQueueClosed)
	check.Equal(t, first[int8](must(in.Get(t.Context()))), 4)
	_, err := out.Get(t.Context())
	check.Fails(t, err, plasma.ErrDrained)
	check.OK(t, out.Delete(t.Context()))
	_, err = in.Size(t.Context())
	check.Fails(t, err, plasma.ErrNotFound, "deleted")
}

func TestEpochsPassThroughASmallStoreWhileTheReaderKeepsEverything(t *testing.T) {
	client, _ := twoClients(t, 256<<10)
	area := must(client.StagingArea(t.Context(), "a", plasma.StagingConfig{Producers: 2}))
	var producers sync.WaitGroup
	defer producers.Wait()
	for range 2 {
		producers.Go(func() {
			err := area.Produce(t.Context(), func(p *plasma.StagingArea) (err error) {
				for epoch := range byte(3) {
					for range 10 {
						data := make([]byte, 50<<10)
						data[0] = epoch
						err = errors.Join(err, p.Put(t.Context(), vector(data...)))
					}
					err = errors.Join(err, p.EndEpoch(t.Context()))
				}
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	for epoch, want := range []int{20, 20, 20, 0} {
		got := 0
		for element, err := range area.Epoch(t.Context()) {
			check.OK(t, err)
			t.Cleanup(element.Release)
			check.Equal(t, element.Tensors[0].Bytes()[0], byte(epoch))
			got++
		}
		check.Equal(t, got, want)
	}
}

func TestAFailedProducerIsNamedAfterTheDrain(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	area := must(client.StagingArea(t.Context(), "a", plasma.StagingConfig{}))
	err := area.Produce(t.Context(), func(p *plasma.StagingArea) error {
		return errors.Join(p.Put(t.Context(), vector[int8](7)), errors.New("bad file"))
	})
	check.Fails(t, err, nil, "bad file")
	check.Equal(t, first[int8](must(area.Get(t.Context()))), 7)
	_, err = area.Get(t.Context())
	check.Fails(t, err, plasma.ErrProducerFailed, "bad file", fmt.Sprint(os.Getpid()))
}

func TestABarrierGathersRowsByKey(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	components := []plasma.Component{{DType: plasma.Int32}, {DType: plasma.String, Shape: []int64{1}}}
	barrier := must(client.Barrier(t.Context(), "b", plasma.BarrierConfig{Components: components}))
	check.OK(t, barrier.InsertMany(t.Context(), 0, []string{"a", "b", "c"}, vector[int32](1, 2, 3)))
	check.Fails(t, barrier.InsertMany(t.Context(), 0, []string{"d", "a"}, vector[int32](4, 5)),
		plasma.ErrInvalid, "already has a value")
	check.OK(t, barrier.InsertMany(t.Context(), 1, []string{"c", "a"},
		must(plasma.NewStringTensor([]string{"C", "A"}, 2, 1))))
	_, err := barrier.TakeMany(soon(t), 3, true)
	check.Fails(t, err, context.DeadlineExceeded)

	batch := must(barrier.TakeMany(t.Context(), 2, false))
	defer batch.Release()
	check.Equal(t, batch.Keys, []string{"a", "c"})
	check.Equal(t, batch.Indices, []int64{math.MinInt64, math.MinInt64})
	check.Equal(t, must(plasma.Values[int32](batch.Tensors[0])), []int32{1, 3})
	check.Equal(t, must(batch.Tensors[1].Strings()), []string{"A", "C"})
	ready, incomplete, err := barrier.Sizes(t.Context())
	check.OK(t, err)
	check.Equal(t, []int{ready, incomplete}, []int{0, 1})
}

func TestABarrierClosedHalfwayLosesNoKey(t *testing.T) {
	for _, cancel := range []bool{false, true} {
		client, _ := twoClients(t, 1<<20)
		config := plasma.BarrierConfig{Components: []plasma.Component{{DType: plasma.Int64}}}
		barrier := must(client.Barrier(t.Context(), "b", config))
		var inserted, taken, started atomic.Int64
		var group sync.WaitGroup
		for i := range int64(100) {
			group.Go(func() {
				if started.Add(1) == 50 && barrier.Close(t.Context(), cancel) != nil {
					t.Error("the close failed")
				}
				err := barrier.InsertMany(t.Context(), 0, []string{fmt.Sprint(i), fmt.Sprint(-i - 1)}, vector(i, 1000))
				if err == nil {
					inserted.Add(i + 1000)
				} else if !errors.Is(err, plasma.ErrQueueClosed) {
					t.Error(err)
				}
			})
			group.Go(func() {
				batch, err := barrier.TakeMany(t.Context(), 3, true)
				if err != nil {
					if !errors.Is(err, plasma.ErrDrained) {
						t.Error(err)
					}
					return
				}
				defer batch.Release()
				for _, value := range must(plasma.Values[int64](batch.Tensors[0])) {
					taken.Add(value)
				}
			})
		}
		group.Wait()
		check.Equal(t, taken.Load(), inserted.Load())
		check.OK(t, client.Put(t.Context(), a, make([]byte, 1<<20), nil))
	}
}
