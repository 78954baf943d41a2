package plasma_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func ExampleStagingArea() {
	ctx := context.Background()
	client, stop := startStore()
	defer stop()

	// Python sees each element as ({"pixels": ...}, label).
	area := must(client.StagingArea(ctx, "images", plasma.StagingConfig{
		Capacity: 8,
		Components: plasma.Tuple{
			plasma.Dict{"pixels": plasma.Component{DType: plasma.Uint8}},
			plasma.Component{DType: plasma.Int64},
		}.Components(),
	}))
	must(0, area.Put(ctx, must(plasma.NewTensor([]uint8{0, 255}, 2)), must(plasma.NewTensor([]int64{7}))))

	// A reader, in any process, needs only the name.
	element := must(must(client.StagingArea(ctx, "images", plasma.StagingConfig{})).Get(ctx))
	defer element.Release()
	pixels := must(element.Tensor(plasma.Path(0, "pixels")))
	fmt.Printf("%d\n", must(plasma.Values[uint8](pixels)))
	// Output: [0 255]
}

func ExampleStagingArea_Produce() {
	ctx := context.Background()
	client, stop := startStore()
	defer stop()

	// The area closes when its one producer has finished.
	area := must(client.StagingArea(ctx, "numbers", plasma.StagingConfig{Producers: 1}))
	must(0, area.Produce(ctx, func(producer *plasma.StagingArea) error {
		for _, epoch := range [][]int64{{1, 2}, {}, {3}} {
			for _, number := range epoch {
				if err := producer.Put(ctx, must(plasma.NewTensor([]int64{number}))); err != nil {
					return err
				}
			}
			if err := producer.EndEpoch(ctx); err != nil {
				return err
			}
		}
		return nil
	}))

	for epoch := 0; ; epoch++ {
		var numbers []int64
		err := area.ReadEpoch(ctx, func(element *plasma.Element) error {
			values, err := plasma.Values[int64](element.Tensors[0])
			numbers = append(numbers, values...)
			return err
		})
		if errors.Is(err, plasma.ErrDrained) {
			break
		}
		fmt.Println("epoch", epoch, must(numbers, err))
	}
	// Output:
	// epoch 0 [1 2]
	// epoch 1 []
	// epoch 2 [3]
}

func ExampleBarrier() {
	ctx := context.Background()
	client, stop := startStore()
	defer stop()

	barrier := must(client.Barrier(ctx, "examples", plasma.BarrierConfig{
		Components: []plasma.Component{{Name: "score", DType: plasma.Float32}, {Name: "label", DType: plasma.Int64}},
		Expiry:     time.Minute, // No incomplete key stays longer than this.
	}))
	// Each component can come from another process.
	must(0, barrier.InsertMany(ctx, 0, []string{"cat", "dog"}, must(plasma.NewTensor([]float32{0.5, 0.25}, 2))))
	must(0, barrier.InsertMany(ctx, 1, []string{"dog"}, must(plasma.NewTensor([]int64{7}, 1))))

	batch := must(barrier.TakeUpTo(ctx, 32))
	defer batch.Release()
	fmt.Println(batch.Keys, must(plasma.Values[int64](must(batch.Tensor("label")))))
	fmt.Println(must(barrier.Remove(ctx, "cat", "bird")), "removed")
	// Output:
	// [dog] [7]
	// 1 removed
}

func ExampleService() {
	ctx := context.Background()
	client, stop := startStore()
	defer stop()
	service := must(client.Service(ctx, "double", plasma.ServiceConfig{}))

	// The server may be in another process. It gets the rows of several calls as one batch.
	served := make(chan struct{})
	go func() {
		defer close(served)
		for batch, err := range service.Batches(ctx, 32, time.Millisecond) {
			var doubled []float32
			for _, x := range must(plasma.Values[float32](must(must(batch, err).Input(0)))) {
				doubled = append(doubled, 2*x)
			}
			must(0, batch.Reply(ctx, must(plasma.NewTensor(doubled, batch.Rows()))))
		}
	}()

	answer := must(service.Call(ctx, must(plasma.NewTensor([]float32{1, 2}, 2))))
	defer answer.Release()
	fmt.Println(must(plasma.Values[float32](answer.Tensors[0])))
	must(0, service.Close(ctx))
	<-served
	// Output: [2 4]
}
