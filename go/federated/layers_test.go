//go:build cgo

package federated_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

func requireHistory(t *testing.T, e *federated.SizingExecutor, broadcast, aggregate string) {
	t.Helper()
	in, out := e.History()
	check.Equal(t, []string{fmt.Sprint(in), fmt.Sprint(out)}, []string{broadcast, aggregate})
}

func sized(t *testing.T) (*federated.SizingExecutor, fedtest.Driver) {
	sizing := federated.NewSizingExecutor(leaf())
	return sizing, fedtest.Drive(t, sizing)
}

func TestSizingThroughACallAStructAndASelection(t *testing.T) {
	sizing, e := sized(t)
	addOnes := fedgraph.Function("(int32[10] -> int32[10])", func(g *fedgraph.Graph, in []string) []string {
		return []string{g.Add("AddV2", fedgraph.Attrs{"T": tf.Int32}, in[0], g.Const(1))}
	})
	e.Gives(e.Select(e.Struct(e.Call(e.Value(addOnes), e.Value(make([]int32, 10)))), 0), "[1 1 1 1 1 1 1 1 1 1]")
	requireHistory(t, sizing, "[{10 int32}]", "[{10 int32}]")
}

func TestSizingOfAVectorInAndAScalarOut(t *testing.T) {
	sizing, e := sized(t)
	e.Gives(e.Call(e.Value(fedgraph.Op("(int32[10] -> int32)", "Size", tf.Int32)), e.Value(make([]int32, 10))), "10")
	requireHistory(t, sizing, "[{10 int32}]", "[{1 int32}]")
}

func TestSizingOfSeveralDTypes(t *testing.T) {
	sizing, e := sized(t)
	widen := fedgraph.Function("(<float64[10],int32[10]> -> int64[10])", func(g *fedgraph.Graph, in []string) []string {
		return []string{g.Add("Cast", fedgraph.Attrs{"SrcT": tf.Int32, "DstT": tf.Int64}, in[1])}
	})
	pair := e.Struct(e.Value(make([]float64, 10)), e.Value(make([]int32, 10)))
	e.Gives(e.Call(e.Value(widen), pair), "[0 0 0 0 0 0 0 0 0 0]")
	requireHistory(t, sizing, "[{10 float64} {10 int32}]", "[{10 int64}]")
}

func TestSizingOfNestedStructsStringsAndSequences(t *testing.T) {
	sizing, e := sized(t)
	inner := []any{make([]int32, 4), make([]bool, 2), [2][3]int64{}}
	e.Value([]any{inner, inner, []string{"ab", "cde"}, digits})
	requireHistory(t, sizing, "[{4 int32} {2 bool} {6 int64} {4 int32} {2 bool} {6 int64} {5 string}]", "[]")
}

func TestStacksCompose(t *testing.T) {
	resolving, caching := federated.NewResolvingExecutor, federated.NewCachingExecutor
	onCPU := check.Must(federated.NewTensorFlowExecutor(federated.TensorFlowConfig{Device: "/device:CPU:0"}))
	for name, stack := range map[string]federated.Executor{
		"resolving":                  resolving(leaf()),
		"resolving, caching":         resolving(caching(leaf())),
		"resolving, caching, thread": resolving(caching(federated.NewThreadExecutor(leaf()))),
		"caching, tracer":            caching(&tracer{Executor: leaf()}),
		"data, device":               federated.NewDataExecutor(onCPU, new(lengths)),
	} {
		t.Run(name, func(t *testing.T) {
			e := fedtest.Drive(t, stack)
			e.Gives(e.Select(e.Struct(e.Value(0), e.Call(e.Value(addOne), e.Value(10))), 1), "11")
			check.OK(t, e.Close())
			check.Fails(t, check.ErrorOf(e.Try(addOne)), tf.FailedPrecondition, "closed")
		})
	}
}

func TestCachingAsksTheChildOnceForEqualWork(t *testing.T) {
	child := &tracer{Executor: leaf()}
	e := fedtest.Drive(t, federated.NewCachingExecutor(child))
	for range 3 {
		e.Gives(e.Select(e.Struct(e.Call(e.Value(fedgraph.Plus(1)), e.Value(10))), 0), "11")
	}
	check.Equal(t, child.created.Load(), 5)
	e.Gives(e.Value(uint32(10)), "10")
	check.Equal(t, child.created.Load(), 6)
}

func TestCachingKeepsTheLastThousand(t *testing.T) {
	child := &tracer{Executor: leaf()}
	e := fedtest.Drive(t, federated.NewCachingExecutor(child))
	for i := range 1001 {
		check.OK(t, e.Dispose(e.Value(i)))
	}
	e.Value(1)
	check.Equal(t, []int64{child.created.Load(), child.live.Load()}, []int64{1001, 1000})
	e.Value(0)
	check.Equal(t, child.created.Load(), 1002)
}

func TestCachingForgetsAllAfterAnError(t *testing.T) {
	child := &tracer{Executor: leaf()}
	e := fedtest.Drive(t, federated.NewCachingExecutor(child))
	kept := e.Value(10)
	check.Fails(t, check.ErrorOf(e.CreateSelection(t.Context(), kept, 0)), tf.InvalidArgument)
	e.Value(10)
	check.Equal(t, child.created.Load(), 3)
	e.Gives(kept, "10")
}

// lengths resolves data to the length of its URI or content.
type lengths struct{ releases int }

func (b *lengths) Resolve(_ context.Context, data federated.Data) (federated.Value, func(), error) {
	if data.URI == "down" {
		return nil, nil, tf.Unavailable.Errorf("the disk is away")
	}
	return fedtest.Value(len(data.URI)+len(data.Content), ""), func() { b.releases++ }, nil
}

func TestDataIsResolvedByTheBackendAlsoInAStruct(t *testing.T) {
	backend, number := new(lengths), fedtest.Type("int32")
	e := fedtest.Drive(t, federated.NewDataExecutor(leaf(), backend))
	e.Gives(e.Value(federated.Data{Type: number, URI: "abc"}), "3")
	e.Gives(e.Value([]any{7, []any{federated.Data{Type: number, Content: []byte("ab")}}}), "<7,<2>>")
	check.Equal(t, backend.releases, 2)
	mistyped := federated.Data{Type: fedtest.Type("bool")}
	check.Fails(t, check.ErrorOf(e.Try(mistyped)), tf.InvalidArgument, "int32", "bool")
	check.Fails(t, check.ErrorOf(e.Try(federated.Data{URI: "down"})), tf.Internal, "the disk is away")
}

func TestThreadDelegatingRunsEverythingOnOneThread(t *testing.T) {
	threads := map[int]bool{}
	e := fedtest.Drive(t, federated.NewThreadExecutor(&tracer{Executor: leaf(), before: func() error {
		threads[unix.Gettid()] = true
		return nil
	}}))
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			runtime.LockOSThread()
			e.Gives(e.Select(e.Struct(e.Call(e.Value(addOne), e.Value(i))), 0), fmt.Sprint(i+1))
		})
	}
	callers.Wait()
	check.Equal(t, len(threads), 1)
}
