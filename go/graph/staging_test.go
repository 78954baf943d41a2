//go:build cgo

package graph_test

import (
	"errors"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func TestStagingIsFirstInFirstOut(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		s := r.Scope
		area := graph.NewStagingArea(s, graph.StagingConfig{Home: home, Components: []graph.Component{
			{Name: "z", DType: tf.Float, Shape: tf.MakeShape(-1)}, {Name: "a", DType: tf.String},
		}})
		get, size := area.Get(s), area.Size(s)
		shapes := []tf.Shape{get[0].Shape(), get[1].Shape(), size.Shape()}
		check.Equal(t, shapes, []tf.Shape{tf.MakeShape(-1), {}, tf.ScalarShape()})
		for _, values := range [][]float32{{1, 2}, {}, {3}} {
			r.Do(area.Put(s, r.Const(values), r.Const("text")))
		}
		r.Gives(area.Peek(s, r.Const(int32(2))), []float32{3}, "text")
		r.Gives(size, int32(3))
		r.Gives(get, []float32{1, 2}, "text")
		r.Gives(get, []float32{}, "text")
		r.Do(area.Clear(s))
		r.Gives(size, int32(0))
		r.Fails(area.Peek(s, r.Opaque([]int32{0, 1})), tf.InvalidArgument, "index must be scalar")
	})
}

func TestGetsAndPeeksWait(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		area := graph.NewStagingArea(r.Scope, graph.StagingConfig{Home: home, Components: oneInt})
		put := func(value int32) { r.Do(area.Put(r.Scope, r.Const(value))) }
		get := r.Blocked(t.Context(), area.Get(r.Scope))
		put(1)
		check.Equal(t, check.Must(get()), []any{int32(1)})
		put(2)
		peek := r.Blocked(t.Context(), area.Peek(r.Scope, r.Const(int32(1))))
		put(3)
		check.Equal(t, check.Must(peek()), []any{int32(3)})
		r.Gives(area.Size(r.Scope), int32(2))
	})
}

func TestPutsWaitAtALimit(t *testing.T) {
	for _, config := range []graph.StagingConfig{{Capacity: 2}, {MemoryLimit: 11}} {
		inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
			config.Home, config.Components = home, oneInt
			area := graph.NewStagingArea(r.Scope, config)
			put, size := area.Put(r.Scope, r.Const(int32(1))), area.Size(r.Scope)
			r.Do(put)
			r.Do(put)
			for _, makeRoom := range []any{area.Get(r.Scope), area.Clear(r.Scope)} {
				blocked := r.Blocked(t.Context(), put)
				r.Gives(size, int32(2))
				r.Do(makeRoom)
				check.Must(blocked())
			}
			r.Gives(size, int32(1))
		})
	}
}

func TestMemoryLimits(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		area := graph.NewStagingArea(r.Scope, graph.StagingConfig{
			Home: home, Components: []graph.Component{{DType: tf.Uint8}}, MemoryLimit: 10,
		})
		put := func(size int) *tf.Operation { return area.Put(r.Scope, r.Const(make([]byte, size))) }
		r.Fails(put(11), tf.ResourceExhausted, "Attempted to insert tensors with combined size of")
		r.Do(put(6))
		large := r.Blocked(t.Context(), put(6))
		r.Do(put(4)) // This fits, so it overtakes the put that waits.
		r.Do(area.Get(r.Scope))
		check.Must(large())
		r.Gives(area.Get(r.Scope), make([]byte, 4))
	})
}

func TestWhoSharesAnArea(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		declare := func(name string) *graph.StagingArea {
			return graph.NewStagingArea(r.Scope, graph.StagingConfig{Home: home, Name: name, Components: oneInt})
		}
		private := declare("")
		r.Do(private.Put(r.Scope, r.Const(int32(1))), declare("shared").Put(r.Scope, r.Const(int32(1))))
		sizes := []tf.Output{private.Size(r.Scope), declare("").Size(r.Scope), declare("shared").Size(r.Scope)}
		r.Gives(sizes, int32(1), int32(0), int32(1))
		acrossSessions := int32(1)
		if home == graph.InSession() {
			acrossSessions = 0
		}
		tftest.RigFor(t, r.Graph).Gives(sizes, int32(0), int32(0), acrossSessions)
	})
}

func TestAnAreaStaysOnItsDevice(t *testing.T) {
	inBothHomes(t, func(t *testing.T, r *tftest.Rig, home graph.Home) {
		gpu, cpu := r.Scope.WithDevice("/device:GPU:0"), r.Scope.WithDevice("/device:CPU:0")
		area := graph.NewStagingArea(gpu, graph.StagingConfig{Home: home, Components: oneInt})
		put, get := area.Put(cpu, r.Const(int32(1))), area.Get(cpu)
		check.Equal(t, []string{put.Device(), get[0].Op.Device()}, []string{gpu.Device(), cpu.Device()})
		r.Do(put)
		r.Gives(get, int32(1))
	})
}

func TestBadStagingGraphs(t *testing.T) {
	for _, home := range []graph.Home{graph.InSession(), graph.InStore("unused")} {
		for phrase, bad := range map[string]struct {
			config graph.StagingConfig
			values []any
		}{
			"Datatypes do not match":      {graph.StagingConfig{Components: oneInt}, []any{1.0}},
			"Unexpected number of inputs": {graph.StagingConfig{Components: oneInt}, []any{int32(1), int32(1)}},
			"are incompatible":            {graph.StagingConfig{Components: oneInt}, []any{[]int32{1}}},
			"less than minimum 0":         {graph.StagingConfig{Components: oneInt, Capacity: -1}, []any{int32(1)}},
			"at least one component":      {},
		} {
			s := op.NewScope()
			bad.config.Home = home
			area := graph.NewStagingArea(s, bad.config)
			var values []tf.Output
			for _, value := range bad.values {
				values = append(values, op.Const(s, value))
			}
			area.Put(s, values...)
			check.Equal(t, len(area.Get(s)), len(bad.config.Components))
			check.Fails(t, check.ErrorOf(s.Finalize()), tf.InvalidArgument, phrase)
		}
	}
	s := op.NewScope()
	graph.NewStagingArea(s, graph.StagingConfig{Home: graph.InSession(), Components: oneInt}).Close(s)
	check.Fails(t, s.Err(), tf.Unimplemented, "InStore")
}

func TestAnEndedWaitInTheStoreConsumesNothing(t *testing.T) {
	r := tftest.NewRig(t)
	config := graph.StagingConfig{Home: inNewStore(t), Name: "area", Components: oneInt}
	area := graph.NewStagingArea(r.Scope, config)
	config.Timeout = time.Millisecond
	r.Fails(graph.NewStagingArea(r.Scope, config).Get(r.Scope), tf.DeadlineExceeded)
	get := area.Get(r.Scope)
	_ = r.Cancel(get, "was cancelled")
	r.Do(area.Put(r.Scope, r.Const(int32(1))))
	r.Do(area.Close(r.Scope))
	r.Gives(get, int32(1))
	r.Fails(get, plasma.ErrDrained)
}

func TestAClientSharesNamedComponents(t *testing.T) {
	socket, client := tftest.Store(t)
	r := tftest.NewRig(t)
	area := graph.NewStagingArea(r.Scope, graph.StagingConfig{
		Home: graph.InStore(socket), Name: "area",
		Components: []graph.Component{{Name: "label", DType: tf.Int8}, {Name: "image", DType: tf.Float}},
	})
	r.Do(area.Put(r.Scope, r.Const(int8(3)), r.Const([]float32{1})))
	element := check.Must(check.Must(client.StagingArea(t.Context(), "area", plasma.StagingConfig{})).Get(t.Context()))
	label := check.Must(tf.FromPlasma(element.Tensors[1]))
	defer label.Close()
	element.Release()
	check.Equal(t, []any{element.Names, label.Value()}, []any{[]string{"image", "label"}, int8(3)})
}

func TestAnUnrelatedErrorIsNotTheStores(t *testing.T) {
	r := tftest.NewRig(t)
	_, err := r.Try(t.Context(), op.Fill(r.Scope, r.Opaque([]int64{1 << 45}), r.Const(float32(1))))
	check.Fails(t, err, tf.ResourceExhausted)
	check.Equal(t, errors.Is(err, plasma.ErrFull), false)
}
