//go:build cgo

package graph_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func TestGatherJoinsObjectsAndPublishes(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		socket, client := tftest.Store(t)
		s := r.Scope
		gather := graph.NewGather(s, graph.GatherConfig{BatchSize: 2, Barrier: barrierOf(home, twoInts...)})
		collect := func(component int, keys []string, values ...int32) *tf.Operation {
			id := plasma.NewObjectID()
			check.OK(t, client.PutTensors(t.Context(), id, []plasma.Tensor{
				check.Must(
					plasma.NewStringTensor(keys, int64(len(keys))),
				),
				check.Must(plasma.NewTensor(values, int64(len(values)))),
			}))
			return gather.Collect(s, component, graph.ID(s, id), graph.ReadOptions{Socket: socket, Delete: true})
		}
		for i, key := range []string{"a", "b", "c"} {
			r.Do(collect(0, []string{key}, int32(i)))
		}
		r.Fails(collect(1, []string{"a", "b"}, 1), tf.InvalidArgument, "a row for each key")
		r.Do(collect(1, []string{"c", "b", "a"}, 30, 20, 10))
		r.Do(gather.Close(s, false))

		sums, id := []tf.Output{op.AddN(s, gather.Batch.Values)}, graph.ID(s, plasma.NewObjectID())
		published := []graph.Component{{DType: tf.String}, {DType: tf.Int32}}
		r.Do(gather.Publish(s, sums, id, graph.WriteOptions{Socket: socket}))
		r.Gives(
			graph.PlasmaToTensors(s, id, published, graph.ReadOptions{Socket: socket}),
			[]string{"a", "b"},
			[]int32{10, 21},
		)

		results := graph.NewStagingArea(s, graph.StagingConfig{Home: graph.InStore(socket), Components: published})
		publish := gather.PublishTo(s, sums, results)
		r.Do(publish)
		r.Gives(results.Get(s), []string{"c"}, []int32{32})
		r.Fails(publish, tf.OutOfRange)
	})
}
