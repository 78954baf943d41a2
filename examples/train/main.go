//go:build cgo

// Command train teaches a small network to tell three spirals apart, with no Python at run time. It reads its
// batches from a staging area, saves a checkpoint after each epoch, and resumes from the newest one.
//
//	eval "$(python -m tfplasma go-env)"
//	go run . -checkpoints /tmp/spirals -epochs 3
//	go run . -checkpoints /tmp/spirals -epochs 6   # This goes on from the fourth.
//
// The loader is a goroutine here. It uses only package plasma, so it could as well be another process.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

var (
	folder = flag.String("checkpoints", "checkpoints", "the folder to save to and resume from")
	epochs = flag.Int("epochs", 6, "the number of the last epoch")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := train(context.Background()); err != nil {
		log.Fatal("train: ", err)
	}
}

func train(ctx context.Context) error {
	scope := op.NewScope()
	area := graph.NewStagingArea(scope, graph.StagingConfig{Name: areaName, Components: []graph.Component{
		{DType: tf.Float, Shape: tf.MakeShape(-1, 2)}, {DType: tf.Int32, Shape: tf.MakeShape(-1)},
	}})
	batches := graph.NewPrefetcher(scope, graph.PrefetchConfig{Source: graph.FromStagingArea(area), Epochs: true})
	if scope.Err() != nil {
		return scope.Err()
	}
	model := newModel(scope, batches.Values[0], batches.Values[1])
	saved := newCheckpoints(scope, *folder, model.variables)
	built, err := scope.Finalize()
	if err != nil {
		return err
	}
	session, err := tf.NewSession(built, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	done, err := saved.restoreOrInitialize(session)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		if err := load(ctx, done+1, *epochs); err != nil {
			fail(err)
		}
	}()
	prefetch := batches.Start(session)
	defer prefetch.Close()
	for epoch := done + 1; epoch <= *epochs; epoch++ {
		if err := runEpoch(ctx, prefetch, model, epoch); err != nil {
			return err
		}
		if err := saved.save(session, epoch); err != nil {
			return err
		}
	}
	return nil
}

func runEpoch(ctx context.Context, prefetch *graph.Prefetch, model *model, epoch int) error {
	var steps, loss, accuracy float32
	for {
		results, err := prefetch.Step(ctx, nil, []tf.Output{model.loss, model.accuracy}, model.updates)
		if errors.Is(err, graph.ErrEndOfEpoch) {
			fmt.Printf("epoch %d: %g steps, loss %.4f, accuracy %.3f\n", epoch, steps, loss/steps, accuracy/steps)
			return nil
		}
		if err != nil {
			return err
		}
		steps, loss, accuracy = steps+1, loss+takeScalar(results[0]), accuracy+takeScalar(results[1])
	}
}

func takeScalar(tensor *tf.Tensor) float32 {
	defer tensor.Close()
	return tensor.Value().(float32)
}
