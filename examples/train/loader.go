//go:build cgo

package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/plasma"
)

const (
	classes         = 3
	batchSize       = 64
	batchesPerEpoch = 100
)

// A store at $TFPLASMA_SOCKET outlives this run, so no other run may have the same name for its area.
var areaName = "spirals-" + plasma.NewObjectID().String()

// load stages the epochs from first to last. Each one's batches depend only on its number, so a run that is
// resumed ends with the same weights as one that never stopped.
func load(ctx context.Context, first, last int) error {
	socket, err := graph.DefaultSocket()
	if err != nil {
		return err
	}
	client, err := plasma.ConnectWhenReady(ctx, socket)
	if err != nil {
		return err
	}
	defer client.Close()
	area, err := client.StagingArea(ctx, areaName, plasma.StagingConfig{Capacity: 8})
	if err != nil {
		return err
	}
	layout := []plasma.Component{
		{DType: plasma.Float32, Shape: []int64{batchSize, 2}}, {DType: plasma.Int32, Shape: []int64{batchSize}},
	}
	for epoch := first; epoch <= last; epoch++ {
		random := rand.New(rand.NewPCG(1, uint64(epoch)))
		for range batchesPerEpoch {
			err := area.PutInPlace(ctx, layout, func(batch []plasma.Tensor) error { return draw(random, batch) })
			if err != nil {
				return err
			}
		}
		if err := area.EndEpoch(ctx); err != nil {
			return err
		}
	}
	return nil
}

// draw fills a batch with points near the spirals, and the number of each point's spiral.
func draw(random *rand.Rand, batch []plasma.Tensor) error {
	points, pointsErr := plasma.Values[float32](batch[0])
	labels, labelsErr := plasma.Values[int32](batch[1])
	if err := errors.Join(pointsErr, labelsErr); err != nil {
		return err
	}
	for i := range labels {
		labels[i] = random.Int32N(classes)
		radius := 0.1 + random.Float64()
		y, x := math.Sincos(2*math.Pi*float64(labels[i])/classes + 5*radius + 0.2*random.NormFloat64())
		points[2*i], points[2*i+1] = float32(radius*x), float32(radius*y)
	}
	return nil
}
