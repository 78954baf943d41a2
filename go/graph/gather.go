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
// when the closed barrier has no more. In a store, it first waits for the keys that are still incomplete.
// TensorFlow's own kernels cannot, so close a barrier in a session only after its last insert.
type Gather struct {
	*Barrier
	Batch Batch
}

// NewGather declares the barrier and the taking of a batch, and returns them. It fails as NewBarrier does,
// and leaves tf.InvalidArgument in the scope if BatchSize is less than 1.
func NewGather(scope *op.Scope, config GatherConfig) *Gather {
	scope = scope.SubScope("gather")
	if config.BatchSize < 1 {
		refuse(scope, "Gather", "BatchSize must be at least 1, not %d", config.BatchSize)
	}
	barrier := NewBarrier(scope, config.Barrier)
	count := barrier.hostConst(scope, config.BatchSize)
	batch, _ := barrier.take(scope, count, !config.FullBatches, attrs{"wait_for_incomplete": true})
	return &Gather{barrier, batch}
}

// Collect returns an operation that waits for the object with this id, and inserts it as one component.
// The object has two tensors: a vector of keys, and their rows. A run fails with tf.InvalidArgument if
// their lengths differ.
func (g *Gather) Collect(scope *op.Scope, component int, id tf.Output, options ReadOptions) *tf.Operation {
	scope = onHost(scope)
	declared := g.component(scope, component)
	written := PlasmaToTensors(scope, id, []Component{
		{DType: tf.String, Shape: tf.MakeShape(-1)},
		{DType: declared.DType, Shape: batchShape(-1, declared)},
	}, options)
	// TensorFlow's own kernel would read past the end of too few rows.
	zero := op.Const(scope, int32(0))
	keyCount, rowCount := op.Size(scope, written[0]), op.GatherV2(scope, op.Shape(scope, written[1]), zero, zero)
	text := op.Const(scope, "the object needs a row for each key, but has these numbers of keys and rows:")
	complaint := []tf.Output{text, keyCount, rowCount}
	checked := op.Assert(scope, op.Equal(scope, keyCount, rowCount), complaint)
	return g.InsertMany(scope.WithControlDependencies(checked), component, written[0], written[1])
}

// Publish returns an operation that stores the batch's keys, and then the results, as the object with
// this id. It fails as TensorToPlasma does.
func (g *Gather) Publish(scope *op.Scope, results []tf.Output, id tf.Output, options WriteOptions) *tf.Operation {
	return TensorToPlasma(scope, g.keyed(results), id, options)
}

// PublishTo returns an operation that puts the batch's keys, and then the results, into area as one
// element. It fails as StagingArea.Put does.
func (g *Gather) PublishTo(scope *op.Scope, results []tf.Output, area *StagingArea) *tf.Operation {
	return area.Put(scope, g.keyed(results)...)
}

func (g *Gather) keyed(results []tf.Output) []tf.Output {
	return slices.Concat([]tf.Output{g.Batch.Keys}, results)
}
