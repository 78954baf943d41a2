//go:build cgo

package graph

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// GatherConfig describes a Gather.
type GatherConfig struct {
	Barrier BarrierConfig
	// BatchSize is how many keys a step takes. The last batch of a closed barrier may be smaller,
	// unless FullBatches is set: that leaves the rest in the barrier, and makes shapes static.
	BatchSize   int32
	FullBatches bool
}

// A Gather joins components that different processes wrote, by key, and takes them as batches.
//
// Writers insert straight into a barrier that lives in a store. Or, in either home, they write
// objects that Collect inserts. A step that uses the Batch takes one, and fails with tf.OutOfRange
// when the closed barrier has no more.
type Gather struct {
	*Barrier
	Batch Batch
}

// NewGather declares the barrier and the taking of a batch.
func NewGather(scope *op.Scope, config GatherConfig) *Gather {
	scope = scope.SubScope("gather")
	if config.BatchSize < 1 {
		refuse(scope, "Gather", "BatchSize must be at least 1, not %d", config.BatchSize)
	}
	barrier := NewBarrier(scope, config.Barrier)
	return &Gather{barrier, barrier.TakeMany(scope, op.Const(scope, config.BatchSize), !config.FullBatches)}
}

// Collect waits for an object of two tensors, a vector of keys and their rows of one component, and
// inserts them.
func (g *Gather) Collect(scope *op.Scope, component int, id tf.Output, options ReadOptions) *tf.Operation {
	declared := g.component(scope, component)
	written := PlasmaToTensors(scope, id, []Component{
		{DType: tf.String, Shape: tf.MakeShape(-1)},
		{DType: declared.DType, Shape: batchShape(-1, declared)},
	}, options)
	// TensorFlow's own kernel would read past the end of too few rows.
	zero := op.Const(scope, int32(0))
	keyCount, rowCount := op.Size(scope, written[0]), op.GatherV2(scope, op.Shape(scope, written[1]), zero, zero)
	complaint := []tf.Output{op.Const(scope, "the object needs a row for each key, but has these numbers of keys and rows:"), keyCount, rowCount}
	checked := op.Assert(scope, op.Equal(scope, keyCount, rowCount), complaint)
	return g.InsertMany(scope.WithControlDependencies(checked), component, written[0], written[1])
}

// Publish stores the batch's keys, and then the results, as one object.
func (g *Gather) Publish(scope *op.Scope, results []tf.Output, id tf.Output, options WriteOptions) *tf.Operation {
	return TensorToPlasma(scope, g.keyed(results), id, options)
}

// PublishTo puts the batch's keys, and then the results, into a staging area as one element.
func (g *Gather) PublishTo(scope *op.Scope, results []tf.Output, area *StagingArea) *tf.Operation {
	return area.Put(scope, g.keyed(results)...)
}

func (g *Gather) keyed(results []tf.Output) []tf.Output {
	return slices.Concat([]tf.Output{g.Batch.Keys}, results)
}
