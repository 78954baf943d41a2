//go:build cgo && mockgpus

// These tests run package graph's helpers in a GPU's scope. With soft placement off, an operation runs on
// the device that it asks for, or the run fails. make/tests.mk gives them the mock driver's two GPUs.
package gpus_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

var floats = []graph.Component{{DType: tf.Float}}

// A rig's Scope asks for no device, and gpu for the one under test.
type rig struct {
	*tftest.Rig
	gpu    *op.Scope
	socket string
	client *plasma.Client
}

func onEachDevice(t *testing.T, test func(*testing.T, rig)) {
	for _, device := range []string{"", "/gpu:0", "/job:localhost/replica:0/task:0/device:GPU:1"} {
		for _, soft := range []bool{false, true} {
			t.Run(fmt.Sprintf("%q, soft %v", device, soft), func(t *testing.T) {
				r := tftest.NewStrictRig(t)
				if soft {
					r = tftest.NewRig(t)
				}
				socket, client := tftest.Store(t)
				test(t, rig{r, r.Scope.WithDevice(device), socket, client})
			})
		}
	}
}

func (r rig) inBothHomes(test func(graph.Home)) {
	test(graph.InStore(r.socket))
	test(graph.InSession())
}

func (r rig) onHost(value any) tf.Output { return op.Const(r.Scope.WithDevice("/cpu:0"), value) }

func TestAStagingArea(t *testing.T) {
	onEachDevice(t, func(t *testing.T, r rig) {
		r.inBothHomes(func(home graph.Home) {
			area := graph.NewStagingArea(r.gpu, graph.StagingConfig{Home: home, Components: floats})
			put, got := area.Put(r.gpu, op.Const(r.gpu, []float32{1, 2})), area.Get(r.Scope)
			check.Equal(t, got[0].Op.Device(), r.gpu.Device())
			r.Do(put)
			r.Do(area.Clear(r.gpu))
			r.Do(put)
			r.Gives(area.Size(r.gpu), int32(1))
			r.Gives(area.Peek(r.gpu, op.Const(r.gpu, int32(0))), []float32{1, 2})
			if home != graph.InSession() {
				r.Do(area.Close(r.gpu))
			}
			r.Gives(got, []float32{1, 2})
		})
	})
}

func TestObjects(t *testing.T) {
	onEachDevice(t, func(_ *testing.T, r rig) {
		id, fed := plasma.NewObjectID(), graph.IDPlaceholder(r.gpu)
		values := []tf.Output{op.Const(r.gpu, []float32{1, 2}), op.Const(r.gpu, []float32{3})}
		write := graph.TensorToPlasma(r.gpu, values, fed, graph.WriteOptions{Socket: r.socket})
		r.Do(write, tftest.Feeds{fed: check.Must(graph.IDTensor(id))})
		read := graph.PlasmaToTensor(r.gpu, graph.ID(r.gpu, id), tf.Float, graph.ReadOptions{Socket: r.socket})
		r.Gives(read, []float32{1, 2, 3})
	})
}

func TestAGather(t *testing.T) {
	onEachDevice(t, func(t *testing.T, r rig) {
		r.inBothHomes(func(home graph.Home) {
			gather := graph.NewGather(r.gpu, graph.GatherConfig{
				BatchSize: 2, Barrier: graph.BarrierConfig{Home: home, Components: floats},
			})
			check.Equal(t, gather.Batch.Values[0].Op.Device() == r.gpu.Device(), r.gpu.Device() != "")
			written, published := graph.ID(r.gpu, plasma.NewObjectID()), graph.ID(r.gpu, plasma.NewObjectID())
			writing, reading := graph.WriteOptions{Socket: r.socket}, graph.ReadOptions{Socket: r.socket}
			rows := []tf.Output{r.onHost([]string{"a"}), op.Const(r.gpu, []float32{1})}
			r.Do(graph.TensorToPlasma(r.gpu, rows, written, writing))
			r.Do(gather.Collect(r.gpu, 0, written, reading))
			r.Do(gather.InsertMany(r.gpu, 0, r.onHost([]string{"b"}), op.Const(r.gpu, []float32{2})))
			r.Gives(gather.ReadySize(r.gpu), int32(2))
			r.Do(gather.Close(r.gpu, false))
			r.Do(gather.Publish(r.gpu, gather.Batch.Values, published, writing))
			components := []graph.Component{{DType: tf.String}, {DType: tf.Float}}
			r.Gives(graph.PlasmaToTensors(r.gpu, published, components, reading), []string{"a", "b"}, []float32{1, 2})
		})
	})
}

func TestAPrefetcherOfEachSource(t *testing.T) {
	onEachDevice(t, func(t *testing.T, r rig) {
		home, row := graph.InStore(r.socket), op.Const(r.gpu, []float32{7})

		area := graph.NewStagingArea(r.gpu, graph.StagingConfig{Home: home, Components: floats})
		r.Do(area.Put(r.gpu, row))
		r.Do(area.Close(r.gpu))

		barrier := graph.NewBarrier(r.gpu, graph.BarrierConfig{Home: home, Components: floats})
		r.Do(barrier.InsertMany(r.gpu, 0, r.onHost([]string{"a"}), row))
		r.Do(barrier.Close(r.gpu, false))

		id, ids := plasma.NewObjectID(), make(chan plasma.ObjectID, 1)
		seven := check.Must(plasma.NewTensor([]float32{7}, 1))
		check.OK(t, r.client.PutTensors(t.Context(), id, []plasma.Tensor{seven}))
		ids <- id
		close(ids)

		for _, source := range []graph.Source{
			graph.FromStagingArea(area), graph.FromBarrier(barrier, 1),
			graph.FromObjects(ids, floats, graph.ReadOptions{Socket: r.socket}),
		} {
			prefetcher := graph.NewPrefetcher(r.gpu, graph.PrefetchConfig{Source: source})
			check.OK(t, r.Scope.Err())
			running, last := prefetcher.Start(r.Session), prefetcher.Values[len(prefetcher.Values)-1]
			check.Equal(t, last.Op.Device(), r.gpu.Device())
			results, err := running.Step(t.Context(), nil, []tf.Output{last}, nil)
			check.OK(t, err)
			check.Equal(t, results[0].Value(), any([]float32{7}))
			_, err = running.Step(t.Context(), nil, nil, nil)
			check.Fails(t, err, io.EOF)
			running.Close()
		}
	})
}
