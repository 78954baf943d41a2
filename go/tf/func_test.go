//go:build cgo

package tf_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

var oneInt64 = []tf.DataType{tf.Int64}

// funcOf returns a function of one int64.
func funcOf(name string, body func(*op.Scope, tf.Output) tf.Output) *tf.Func {
	scope := op.NewScope()
	input := op.Placeholder(scope, tf.Int64)
	output := body(scope, input)
	return check.Must(check.Must(scope.Finalize()).AsFunc(name, outputs{input}, outputs{output}))
}

func TestFunctionsLoopBranchAndMap(t *testing.T) {
	square, negate := funcOf("square", op.Square), funcOf("negate", op.Neg)
	small := funcOf("small", func(s *op.Scope, x tf.Output) tf.Output { return op.Less(s, x, op.Const(s, int64(99))) })
	r := tftest.NewRig(t)
	s, three := r.Scope, outputs{r.Const(int64(3))}
	r.Gives(op.While(s, three, small, square), int64(6561))
	r.Gives(op.Case(s, r.Opaque(int32(1)), three, oneInt64, []*tf.Func{square, negate}), int64(-3))

	scalar := []tf.Shape{tf.ScalarShape()}
	numbers := op.TensorSliceDataset(s, outputs{r.Const([]int64{7})}, scalar)
	mapped := op.MapDataset(s, numbers, nil, square, oneInt64, scalar)
	r.Gives(op.DatasetToSingleElement(s, mapped, oneInt64, scalar), int64(49))
}

func TestAFunctionBringsThoseThatItCalls(t *testing.T) {
	outer := funcOf("outer", func(s *op.Scope, x tf.Output) tf.Output {
		return op.Neg(s, op.PartitionedCall(s, outputs{x}, oneInt64, funcOf("inner", op.Square))[0])
	})
	first := tftest.NewRig(t)
	first.Gives(op.PartitionedCall(first.Scope, outputs{first.Const(int64(3))}, oneInt64, outer), int64(-9))

	var exported bytes.Buffer
	check.Must(first.Graph.WriteTo(&exported))
	imported := tf.NewGraph()
	check.OK(t, imported.Import(exported.Bytes(), ""))
	funcs := check.Must(imported.Functions())
	check.Equal(t, len(funcs), 2)
	outer = funcs[slices.IndexFunc(funcs, func(f *tf.Func) bool { return f.Name() == "outer" })]
	second := tftest.NewRig(t)
	second.Gives(op.PartitionedCall(second.Scope, outputs{second.Const(int64(4))}, oneInt64, outer), int64(-16))
}

func TestBadFunctionsAreErrors(t *testing.T) {
	r := tftest.NewRig(t)
	x := outputs{r.Const(int64(3))}
	check.Fails(t, check.ErrorOf(r.Graph.AsFunc("", x, x)), tf.InvalidArgument, "name")
	check.Fails(t, check.ErrorOf(r.Graph.AsFunc("f", x, outputs{{}})), tf.InvalidArgument, "output 0")
	check.Fails(t, check.ErrorOf(r.Graph.AsFunc("f", slices.Repeat(x, 2), x)), tf.InvalidArgument, "more than once")
	for cause, f := range map[string]*tf.Func{"nil": nil, "same name": funcOf("f", op.Neg)} {
		scope := op.NewScopeWithGraph(r.Graph)
		op.PartitionedCall(scope, x, oneInt64, funcOf("f", op.Square))
		check.Equal(t, len(op.PartitionedCall(scope, x, oneInt64, f)), 0)
		check.Fails(t, scope.Err(), tf.InvalidArgument, cause)
	}
}
