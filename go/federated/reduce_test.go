//go:build cgo

package federated_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

// reduceWith adds a ReduceDataset that starts from 7, and whose step is op(3*total, element). The step also has
// padding NoOp nodes. With enough of them, the executor rewrites the reduction as a loop.
func reduceWith(g *fedgraph.Graph, padding int, op, dataset string) string {
	ints := fedgraph.Attrs{"T": tf.Int64}
	steps := append([]fedgraph.Step{
		{Op: "Mul", Attrs: ints, Inputs: []string{"x0", "x2"}},
		{Op: op, Output: "z", DType: tf.Int64, Attrs: ints, Inputs: []string{"step0:z:0", "x1"}},
	}, slices.Repeat([]fedgraph.Step{{Op: "NoOp"}}, padding)...)
	step := g.Define(slices.Repeat(oneInt64, 3), steps...)
	attrs := fedgraph.Attrs{"f": step, "Tstate": oneInt64, "Targuments": oneInt64}
	return g.Dataset("ReduceDataset", oneInt64, attrs, dataset, g.Const(int64(7)), g.Const(int64(3)))
}

func TestLargeAndSmallReductionsAgree(t *testing.T) {
	for _, padding := range []int{0, 100} {
		reduce := func(op string) federated.Value {
			return fedgraph.Function("(int64* -> int64)", func(g *fedgraph.Graph, in []string) []string {
				return []string{reduceWith(g, padding, op, in[0])}
			})
		}
		check.Equal(t, invokeLocally(t, reduce("AddV2"), []int{1, 2}), "68")
		check.Equal(t, invokeLocally(t, reduce("AddV2"), []int{}), "7")
		_, err := federated.Invoke(t.Context(), localFactory(t, federated.StackConfig{}), reduce("Div"), []int{1, 0})
		check.Fails(t, err, tf.Internal, "division by zero")
		check.Equal(t, strings.Contains(err.Error(), "tfplasma_reduce"), padding > 0)
	}
}

func TestEndlessReductionIsCancelled(t *testing.T) {
	for _, padding := range []int{0, 100} {
		endless := fedgraph.Function("(int64* -> int64)", func(g *fedgraph.Graph, in []string) []string {
			repeated := g.Dataset("RepeatDataset", oneInt64, nil, in[0], g.Const(int64(-1)))
			return []string{reduceWith(g, padding, "AddV2", repeated)}
		})
		e := fedtest.Drive(t, check.Must(federated.NewTensorFlowExecutor(federated.TensorFlowConfig{Concurrency: 1})))
		stuck := e.Call(e.Value(endless), e.Value(fedtest.Value([]int{1}, "int64*")))
		check.Fails(t, check.ErrorOf(e.Compute(check.Within(t, 300*time.Millisecond), stuck)), context.DeadlineExceeded)
		check.OK(t, e.Dispose(stuck))
		e.Gives(e.Call(e.Value(ten), federated.NoArgument), "10")
	}
}
