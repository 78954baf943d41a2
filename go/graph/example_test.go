//go:build cgo

package graph_test

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func Example() {
	scope := op.NewScope()
	id := graph.ID(scope, plasma.NewObjectID())
	write := graph.TensorToPlasma(scope, []tf.Output{op.Const(scope, []float32{1, 2, 3})}, id, graph.WriteOptions{})
	read := graph.PlasmaToTensor(scope, id, tf.Float, graph.ReadOptions{Delete: true})
	session := must(tf.NewSession(must(scope.Finalize()), nil))
	defer session.Close()

	shared := must(session.Run(nil, []tf.Output{read}, []*tf.Operation{write}))[0]
	defer shared.Close()
	fmt.Println(must(tf.Values[float32](shared)))
	// Output: [1 2 3]
}

func ExamplePrefetcher() {
	scope := op.NewScope()
	batches := graph.NewStagingArea(scope, graph.StagingConfig{
		Name: "batches", Components: []graph.Component{{DType: tf.Uint8}},
	})
	prefetcher := graph.NewPrefetcher(scope, graph.PrefetchConfig{
		Source: graph.FromStagingArea(batches),
		Prepare: func(scope *op.Scope, values []tf.Output) []tf.Output {
			return []tf.Output{op.Cast(scope, values[0], tf.Float)}
		},
	})
	mean := op.Mean(scope, prefetcher.Values[0], op.Const(scope, int32(0)))
	session := must(tf.NewSession(must(scope.Finalize()), nil))
	defer session.Close()

	// Any process can fill the area.
	ctx := context.Background()
	client := must(plasma.Connect(ctx, must(graph.DefaultSocket())))
	defer client.Close()
	loader := must(client.StagingArea(ctx, "batches", plasma.StagingConfig{}))
	for _, batch := range [][]uint8{{1, 2}, {3, 4}} {
		must(0, loader.Put(ctx, must(plasma.NewTensor(batch, 2))))
	}
	must(0, loader.Close(ctx))

	prefetch := prefetcher.Start(session)
	defer prefetch.Close()
	for {
		results, err := prefetch.Step(ctx, nil, []tf.Output{mean}, nil)
		if errors.Is(err, io.EOF) {
			break
		}
		fmt.Println(must(results, err)[0].Value())
	}
	// Output:
	// 1.5
	// 3.5
}

func ExampleGather() {
	scope := op.NewScope()
	gather := graph.NewGather(scope, graph.GatherConfig{BatchSize: 1, Barrier: graph.BarrierConfig{
		Name: "scores", Components: []graph.Component{{DType: tf.Float}, {DType: tf.Float}},
	}})
	id := plasma.NewObjectID()
	sums := op.AddN(scope, gather.Batch.Values)
	publish := gather.Publish(scope, []tf.Output{sums}, graph.ID(scope, id), graph.WriteOptions{})
	session := must(tf.NewSession(must(scope.Finalize()), nil))
	defer session.Close()

	// Each component can come from another process.
	ctx := context.Background()
	client := must(plasma.Connect(ctx, must(graph.DefaultSocket())))
	defer client.Close()
	scores := must(client.Barrier(ctx, "scores", plasma.BarrierConfig{
		Components: []plasma.Component{{DType: plasma.Float32}, {DType: plasma.Float32}},
	}))
	for component, score := range []float32{0.25, 0.5} {
		must(0, scores.InsertMany(ctx, component, []string{"cat"}, must(plasma.NewTensor([]float32{score}, 1))))
	}

	must(session.Run(nil, nil, []*tf.Operation{publish}))
	published := must(client.Get(ctx, id))
	defer published.Release()
	tensors := must(published.Tensors())
	fmt.Println(must(tensors[0].Strings()), must(plasma.Values[float32](tensors[1])))
	// Output: [cat] [0.75]
}

// Readers copy the examples, so these use nothing internal.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
