package main

// The requests of these calls are recorded, so a change here needs a new recording of every release.

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// large is a number of int32s that is too many to travel inside a request.
const large = 10_000

func vector(size int) plasma.Tensor {
	values := make([]int32, size)
	values[0] = 7
	return must(plasma.NewTensor(values, int64(size)))
}

// timeOut makes a call that must wait until its context ends.
func timeOut[T any](ctx context.Context, call func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if _, err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
		log.Panicf("a call that should time out returned %v", err)
	}
}

func callObjects(ctx context.Context, client *plasma.Client) {
	one, two, three := idOf("one"), idOf("two"), idOf("three")
	require(client.Put(ctx, one, []byte("data"), []byte("metadata"), plasma.Pinned()))
	require(client.PutTensor(ctx, two, vector(3)))
	require(client.PutTensors(ctx, three, []plasma.Tensor{vector(large)}))
	must(client.Get(ctx, one)).Release()
	for _, object := range must(client.GetAll(ctx, two, three)) {
		object.Release()
	}
	timeOut(ctx, func(ctx context.Context) (*plasma.Object, error) { return client.Get(ctx, idOf("absent")) })
	must(client.Contains(ctx, one))
	require(client.Unpin(ctx, one))
	require(client.Pin(ctx, two))
	must(client.List(ctx))
	require(client.Delete(ctx, one, two, three))
	require(must(client.Create(ctx, one, 10, []byte("metadata"))).Seal(ctx, plasma.Pinned()))
	must(client.Create(ctx, two, 10, nil)).Abort()
}

func callStagingArea(ctx context.Context, client *plasma.Client) {
	area := must(client.StagingArea(ctx, "area", plasma.StagingConfig{
		Components: []plasma.Component{{Name: "x", DType: plasma.Int32, Shape: []int64{-1}}},
		Capacity:   3, MemoryLimit: 1 << 20, Producers: 1,
	}))
	require(area.Produce(ctx, func(producer *plasma.StagingArea) error {
		require(producer.Put(ctx, vector(2)))
		require(producer.Put(ctx, vector(large)))
		pair := []plasma.Component{{Name: "x", DType: plasma.Int32, Shape: []int64{2}}}
		require(producer.PutInPlace(ctx, pair, func([]plasma.Tensor) error { return nil }))
		must(area.Size(ctx))
		must(area.Peek(ctx, 1)).Release()
		must(area.Get(ctx)).Release()
		require(producer.EndEpoch(ctx))
		for element, err := range area.Epoch(ctx) {
			must(element, err).Release()
		}
		timeOut(ctx, area.Get)
		return nil
	}))
	require(area.Clear(ctx))
	require(area.Delete(ctx))

	untyped := must(client.StagingArea(ctx, "untyped", plasma.StagingConfig{}))
	require(untyped.Put(ctx, vector(1)))
	failure := errors.New("it failed")
	if err := untyped.Produce(ctx, func(*plasma.StagingArea) error { return failure }); !errors.Is(err, failure) {
		log.Panicf("a producer that failed returned %v", err)
	}
	require(untyped.Close(ctx))
}

func callBarrier(ctx context.Context, client *plasma.Client) {
	barrier := must(client.Barrier(ctx, "barrier", plasma.BarrierConfig{
		Components: []plasma.Component{{DType: plasma.Int32}, {DType: plasma.Int32}},
		Producers:  2,
	}))
	require(barrier.InsertMany(ctx, 0, []string{"k", "l", "m"}, vector(3)))
	require(barrier.InsertMany(ctx, 1, []string{"l", "k"}, vector(2)))
	_, _, err := barrier.Sizes(ctx)
	require(err)
	must(barrier.TakeMany(ctx, 1, false)).Release()
	require(barrier.Close(ctx, false))
	require(barrier.Close(ctx, true))
	must(barrier.TakeMany(ctx, 2, true)).Release()
}
