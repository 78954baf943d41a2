//go:build cgo

package graph_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/graph"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func referenceCase[T float32 | float64 | int8 | int16 | int32 | int64](t *testing.T, device string) {
	const count = 3 * 244 * 244
	socket, client := tftest.Store(t)
	random, flat := rand.New(rand.NewPCG(1, 2)), slices.Repeat([]T{1}, 2*count)
	for i := range count {
		flat[i] = T(20 * random.NormFloat64())
	}
	r, id := tftest.NewRig(t), plasma.NewObjectID()
	s := r.Scope.WithDevice(device)
	halves := op.Unpack(s, op.Reshape(s, op.Const(s, flat), op.Const(s, []int32{2, 3, 244, 244})), 2)
	r.Do(graph.TensorToPlasma(s, halves, graph.ID(s, id), graph.WriteOptions{Socket: socket}))

	read := graph.PlasmaToTensor(s, graph.ID(s, id), halves[0].DataType(), graph.ReadOptions{Socket: socket})
	r.Gives(op.Split(s, op.Const(s, int32(0)), read, 2), flat[:count], flat[count:])
	check.Equal(t, r.Do(op.AddV2(s, read, op.Const(s, T(1))))[0].([]T)[count], 2)

	object := check.Must(client.Get(t.Context(), id))
	tensors := check.Must(object.Tensors())
	first, second := check.Must(plasma.Values[T](tensors[0])), check.Must(plasma.Values[T](tensors[1]))
	check.Equal(t, slices.Concat(first, second), flat)
	check.Equal(t, uintptr(unsafe.Pointer(&tensors[0].Bytes()[0]))%64, 0)
	object.Release()
	check.Equal(t, tftest.Holds(t, client), 0)
}

func TestReferenceCase(t *testing.T) {
	for _, device := range []string{"/cpu:0", "/gpu:0"} {
		for _, test := range []func(*testing.T, string){
			referenceCase[float32], referenceCase[float64],
			referenceCase[int8], referenceCase[int16], referenceCase[int32], referenceCase[int64],
		} {
			t.Run(device, func(t *testing.T) { test(t, device) })
		}
	}
}

func TestShapesAndOptions(t *testing.T) {
	socket, client := tftest.Store(t)
	r, id := tftest.NewRig(t), plasma.NewObjectID()
	s, name := r.Scope, graph.ID(r.Scope, id)
	read := func(options graph.ReadOptions, shape tf.Shape) []tf.Output {
		options.Socket = socket
		components := []graph.Component{{DType: tf.Int32, Shape: shape}, {DType: tf.String}}
		return graph.PlasmaToTensors(s, name, components, options)
	}
	r.Fails(read(graph.ReadOptions{Timeout: time.Nanosecond}, tf.Shape{}), tf.DeadlineExceeded)
	written := []tf.Output{r.Const([][]int32{{1, 2}}), r.Const("a")}
	write := graph.TensorToPlasma(s, written, name, graph.WriteOptions{Socket: socket, Pin: true})
	r.Do(write)
	r.Fails(write, plasma.ErrExists)
	check.Equal(t, check.Must(client.List(t.Context()))[0].Pinned, true)

	shaped := read(graph.ReadOptions{}, tf.MakeShape(-1, 2))
	check.Equal(t, fmt.Sprint(shaped[0].Shape(), shaped[1].Shape()), "[?, 2] ?")
	r.Fails(read(graph.ReadOptions{}, tf.MakeShape(3)), tf.InvalidArgument, "holds shape")
	shared := check.Must(r.Run(nil, shaped, nil))
	copied := check.Must(r.Run(nil, read(graph.ReadOptions{Copy: true}, tf.Shape{}), nil))
	check.Equal(t, tftest.Holds(t, client), 1)
	shared[0].Close()
	check.Equal(t, tftest.Holds(t, client), 0)
	r.Gives(read(graph.ReadOptions{Delete: true}, tf.Shape{}), copied[0].Value(), "a")
	check.Equal(t, len(check.Must(client.List(t.Context()))), 0)
}

func TestAWaitForAnObjectCanBeEnded(t *testing.T) {
	socket, client := tftest.Store(t)
	r, id := tftest.NewRig(t), plasma.NewObjectID()
	read := func(id plasma.ObjectID) tf.Output {
		return graph.PlasmaToTensor(r.Scope, graph.ID(r.Scope, id), tf.Int8, graph.ReadOptions{Socket: socket})
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancelled := r.Blocked(ctx, read(id))
	served := r.Blocked(t.Context(), read(id))
	closed := r.Blocked(t.Context(), read(plasma.NewObjectID()))
	cancel()
	check.Fails(t, check.ErrorOf(cancelled()), context.Canceled, "was cancelled")
	check.OK(t, client.PutTensor(t.Context(), id, check.Must(plasma.NewTensor([]int8{4}, 1))))
	check.Equal(t, check.Must(served()), []any{[]int8{4}})
	check.OK(t, r.Close())
	check.Fails(t, check.ErrorOf(closed()), tf.Cancelled)
}

func TestOpsThatNameNoStoreUseTheDefault(t *testing.T) {
	configured, _ := tftest.Store(t)
	for _, socket := range []string{"", configured} {
		t.Setenv("TFPLASMA_SOCKET", socket)
		r, id := tftest.NewRig(t), plasma.NewObjectID()
		r.Do(graph.TensorToPlasma(r.Scope, []tf.Output{r.Const(true)}, graph.ID(r.Scope, id), graph.WriteOptions{}))
		client := check.Must(plasma.Connect(t.Context(), check.Must(graph.DefaultSocket())))
		check.Equal(t, check.Must(client.Contains(t.Context(), id)), true)
		check.Equal(t, check.Must(graph.DefaultSocket()) == configured, socket != "")
		check.OK(t, client.Close())
	}
}

func TestAMissingOrMismatchedLibrary(t *testing.T) {
	check.OK(t, graph.LoadOps(""))
	directory := t.TempDir()
	path, version := filepath.Join(directory, "libtfplasma_ops.so"), filepath.Join(directory, "tensorflow_version")
	check.Fails(t, graph.LoadOps(path), tf.NotFound, path)
	check.OK(t, os.WriteFile(path, nil, 0o600))
	check.Fails(t, graph.LoadOps(path), tf.FailedPrecondition, "which TensorFlow")
	check.OK(t, os.WriteFile(version, []byte("2.1.0"), 0o600))
	check.Fails(t, graph.LoadOps(path), tf.FailedPrecondition, "2.1.0", tf.Version())
	check.OK(t, os.WriteFile(version, []byte(tf.Version()), 0o600))
	check.Fails(t, graph.LoadOps(path), tf.FailedPrecondition, "already loaded")
}

func TestStepsNeedNoCollector(t *testing.T) {
	socket, client := tftest.Store(t)
	r, id := tftest.NewRig(t), plasma.NewObjectID()
	check.OK(t, client.PutTensor(t.Context(), id, check.Must(plasma.NewTensor(make([]float32, 1024), 1024))))
	name, input := graph.IDPlaceholder(r.Scope), op.Placeholder(r.Scope, tf.Float)
	read := graph.PlasmaToTensor(r.Scope, name, tf.Float, graph.ReadOptions{Socket: socket})
	fetches, feeds := []tf.Output{read, op.AddV2(r.Scope, read, input)}, tftest.Feeds{}
	steps := func(count int) {
		object := check.Must(client.Get(t.Context(), id))
		view := check.Must(object.Tensors())[0]
		for range count {
			feeds[name], feeds[input] = check.Must(graph.IDTensor(id)), check.Must(tf.FromPlasma(view))
			results := check.Must(r.RunContext(t.Context(), feeds, fetches, nil))
			for _, used := range append(results, feeds[name], feeds[input]) {
				used.Close()
			}
		}
		object.Release()
		check.Equal(t, tftest.Holds(t, client), 0)
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	steps(2000)
	before, goroutines := tftest.CHeapBytes(), runtime.NumGoroutine()
	steps(100_000)
	growth := tftest.CHeapBytes() - before
	t.Logf("C's heap grew by %d KiB", growth>>10)
	check.Equal(t, growth < 1<<20 && runtime.NumGoroutine() <= goroutines+1, true)
}
