//go:build cgo

package federated_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

var oneInt64 = []tf.DataType{tf.Int64}

func addStep(dtype tf.DataType, inputs ...string) fedgraph.Step {
	return fedgraph.Step{Op: "AddV2", Output: "z", DType: dtype, Attrs: fedgraph.Attrs{"T": dtype}, Inputs: inputs}
}

func doubled(g *fedgraph.Graph, dataset string) string {
	double := g.Define(oneInt64, addStep(tf.Int64, "x0", "x0"))
	return g.Dataset("MapDataset", oneInt64, fedgraph.Attrs{"f": double, "Targuments": []tf.DataType{}}, dataset)
}

var doubledRange = fedgraph.Function("( -> int64*)", func(g *fedgraph.Graph, _ []string) []string {
	five := g.Dataset("RangeDataset", oneInt64, nil, g.Const(int64(0)), g.Const(int64(5)), g.Const(int64(1)))
	return []string{doubled(g, five)}
})

var namedPair = fedtest.Value([]any{[]int{1, 2, 3}, 42}, "<a=int64[3],b=float32>")

func TestIDsCountFromZero(t *testing.T) {
	e := fedtest.Drive(t, leaf())
	check.Equal(t, fmt.Sprint(e.Value([]int64{1, 2, 3}), e.Value(namedPair), e.Value(addOne)), "0 1 2")
}

func TestValuesMaterializeAndStructsLoseTheirNames(t *testing.T) {
	e := fedtest.Drive(t, leaf())
	e.Gives(e.Value([]int64{1, 2, 3}), "[1 2 3]")
	pair := check.Must(e.Try(namedPair))
	check.Equal(t, fedtest.Show(pair), "<[1 2 3],42>")
	check.Equal(t, federated.Assignable(fedtest.Type(typeOf(namedPair)), fedtest.Type(typeOf(pair))), true)
}

func TestStructOfOneValueTwiceAndItsSelection(t *testing.T) {
	e := fedtest.Drive(t, leaf())
	first := e.Value([]int64{1, 2, 3})
	pair := e.Struct(first, first)
	check.Equal(t, pair, 1)
	e.Gives(pair, "<[1 2 3],[1 2 3]>")
	e.Gives(e.Select(pair, 0), "[1 2 3]")
}

func TestTwoArgumentAdd(t *testing.T) {
	check.Equal(t, typeOf(add), "(<a=int32,b=int32> -> int32)")
	e := fedtest.Drive(t, leaf())
	e.Gives(e.Call(e.Value(add), e.Value([]any{10, 10})), "20")
}

func TestTwoSequencesInAStructAreEachDoubled(t *testing.T) {
	double := fedgraph.Function("(<int64*,int64*> -> <int64*,int64*>)", func(g *fedgraph.Graph, in []string) []string {
		return []string{doubled(g, in[0]), doubled(g, in[1])}
	})
	five := []int{0, 1, 2, 3, 4}
	result := invoke(t, localFactory(t, federated.StackConfig{}), double, []any{five, five})
	check.Equal(t, fedtest.Show(result), "<(0,2,4,6,8),(0,2,4,6,8)>")
	check.Equal(t, typeOf(result), "<int64*,int64*>")
}

var wordsToInts = fedgraph.Attrs{"Tin": tf.String, "Tout": tf.Int64}

// vocabulary returns a table, which the graph's init op fills.
func vocabulary(g *fedgraph.Graph, words string) string {
	attrs := fedgraph.Attrs{"key_dtype": tf.String, "value_dtype": tf.Int64, "shared_name": "words"}
	table := g.Add("HashTableV2", attrs)
	g.InitOp = g.Add("LookupTableImportV2", wordsToInts, table, words, g.Const([]int64{0, 1}))
	return table
}

func TestVocabularyTableOutlivesItsCall(t *testing.T) {
	lookUp := fedgraph.Function("(str* -> int64*)", func(g *fedgraph.Graph, in []string) []string {
		find := g.Define([]tf.DataType{tf.String, tf.Resource, tf.Int64},
			fedgraph.Step{
				Op: "LookupTableFindV2", Output: "values", DType: tf.Int64,
				Attrs: wordsToInts, Inputs: []string{"x1", "x0", "x2"},
			})
		attrs := fedgraph.Attrs{"f": find, "Targuments": []tf.DataType{tf.Resource, tf.Int64}}
		table := vocabulary(g, g.Const([]string{"a", "b"}))
		found := g.Dataset("MapDataset", oneInt64, attrs, in[0], table, g.Const(int64(-1)))
		return []string{g.Dataset("TakeDataset", oneInt64, nil, found, g.Const(int64(2)))}
	})
	check.Equal(t, invokeLocally(t, lookUp, strings.Fields("a b c d e f")), "(0,1)")
}

func TestSumOfASequenceOfNamedStructs(t *testing.T) {
	signature := "(<a=int32,b=int32>* -> <a=int32,b=int32>)"
	sum := fedgraph.Function(signature, func(g *fedgraph.Graph, in []string) []string {
		pair := []tf.DataType{tf.Int32, tf.Int32}
		step := g.Define(slices.Repeat(pair, 2), addStep(tf.Int32, "x0", "x2"), addStep(tf.Int32, "x1", "x3"))
		attrs := fedgraph.Attrs{"f": step, "Tstate": pair, "Targuments": []tf.DataType{}}
		total := g.Dataset("ReduceDataset", pair, attrs, in[0], g.Const(0), g.Const(0))
		return []string{total, total + ":1"}
	})
	result := invoke(t, localFactory(t, federated.StackConfig{}), sum, [][]int{{10, 4}, {20, 5}, {30, 6}})
	check.Equal(t, fedtest.Show(result), "<a=60,b=15>")
	check.Equal(t, typeOf(result), "<a=int32,b=int32>")
}

func TestTensorFlowExecutorWithNoDeviceOrTheFirstCPU(t *testing.T) {
	for _, device := range []string{"", "/device:CPU:0"} {
		e := fedtest.Drive(t, check.Must(federated.NewTensorFlowExecutor(federated.TensorFlowConfig{Device: device})))
		e.Gives(e.Call(e.Value(addOne), e.Value(1)), "2")
	}
	_, err := federated.NewTensorFlowExecutor(federated.TensorFlowConfig{Device: "/device:GPU:99"})
	check.Fails(t, err, tf.InvalidArgument, "GPU:99")
}

func TestNoStateLeaksBetweenCalls(t *testing.T) {
	factory := localFactory(t, federated.StackConfig{})
	results := func(t *testing.T, function federated.Value, arguments ...any) (shown []string) {
		for _, argument := range arguments {
			shown = append(shown, fedtest.Show(invoke(t, factory, function, argument)))
		}
		return shown
	}
	t.Run("a table made of the argument", func(t *testing.T) {
		positionOfA := fedgraph.Function("(str[2] -> int64)", func(g *fedgraph.Graph, in []string) []string {
			table := vocabulary(g, in[0])
			return []string{g.Add("LookupTableFindV2", wordsToInts, table, g.Const("a"), g.Const(int64(-1)))}
		})
		check.Equal(t, results(t, positionOfA, []string{"a", "b"}, []string{"b", "a"}), []string{"0", "1"})
	})
	t.Run("a mutable table", func(t *testing.T) {
		insert := fedgraph.Function("(str -> int64)", func(g *fedgraph.Graph, in []string) []string {
			table := g.Add("MutableHashTableV2", fedgraph.Attrs{"key_dtype": tf.String, "value_dtype": tf.Int64})
			inserted := g.Add("LookupTableInsertV2", wordsToInts, table, in[0], g.Const(int64(0)))
			return []string{g.Add("LookupTableSizeV2", nil, table, "^"+inserted)}
		})
		check.Equal(t, results(t, insert, "a", "b", "c"), []string{"1", "1", "1"})
	})
	t.Run("a variable in a container", func(t *testing.T) {
		wasSet := fedgraph.Function("(int32 -> bool)", func(g *fedgraph.Graph, in []string) []string {
			attrs := fedgraph.Attrs{
				"dtype": tf.Int32, "shape": tfproto.Shape{}, "container": "mine", "shared_name": "v",
			}
			variable := g.Add("VarHandleOp", attrs)
			before := g.Add("VarIsInitializedOp", nil, variable)
			assigned := g.Add("AssignVariableOp", fedgraph.Attrs{"dtype": tf.Int32}, variable, in[0], "^"+before)
			return []string{g.Add("Identity", fedgraph.Attrs{"T": tf.Bool}, before, "^"+assigned)}
		})
		check.Equal(t, results(t, wasSet, 1, 2), []string{"false", "false"})
	})
	t.Run("a random generator", func(t *testing.T) {
		for seed, distinct := range map[int64]int{0: 3, 7: 1} {
			draw := fedgraph.Function("( -> float64[2])", func(g *fedgraph.Graph, _ []string) []string {
				attrs := fedgraph.Attrs{"T": tf.Int32, "dtype": tf.Double, "seed": seed}
				return []string{g.Add("RandomUniform", attrs, g.Const([]int{2}))}
			})
			check.Equal(t, len(slices.Compact(results(t, draw, nil, nil, nil))), distinct)
		}
	})
	t.Run("the session token", func(t *testing.T) {
		token := fedgraph.Function("( -> str)", func(g *fedgraph.Graph, _ []string) []string {
			return []string{g.Add("Placeholder", fedgraph.Attrs{"dtype": tf.String})}
		})
		token.SessionToken = token.Result.Tensor
		check.Equal(t, len(slices.Compact(results(t, token, nil, nil, nil))), 3)
	})
}

func TestResultMayBeTheParameter(t *testing.T) {
	swap := fedgraph.Function("(<int32,str> -> <str,int32,str>)", func(_ *fedgraph.Graph, in []string) []string {
		return []string{in[1], in[0], in[1]}
	})
	check.Equal(t, invokeLocally(t, swap, []any{1, "a"}), "<a,1,a>")
}

func TestResultWithNoTensorsRunsNothing(t *testing.T) {
	function := &federated.TensorFlow{Type: fedtest.Type("( -> <>)"), Graph: []byte("no graph")}
	check.Equal(t, invokeLocally(t, function, nil), "<>")
}

func TestDerivedValueOutlivesItsInputs(t *testing.T) {
	e := fedtest.Drive(t, leaf())
	function, argument := e.Value(addOne), e.Value(1)
	pair := e.Struct(argument, e.Call(function, argument))
	for id := range pair {
		check.OK(t, e.Dispose(id))
	}
	e.Gives(pair, "<1,2>")
}

func TestWaitEndsWithItsContextAndDisposeCancelsTheCall(t *testing.T) {
	e := fedtest.Drive(t, check.Must(federated.NewTensorFlowExecutor(federated.TensorFlowConfig{Concurrency: 1})))
	stuck := e.Call(e.Value(waitForEver), federated.NoArgument)
	check.Fails(t, check.ErrorOf(e.Compute(check.Within(t, 100*time.Millisecond), stuck)), context.DeadlineExceeded)
	check.OK(t, e.Dispose(stuck))
	e.Gives(e.Call(e.Value(ten), federated.NoArgument), "10")
}
