//go:build cgo

package tf_test

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func export(g *tf.Graph) []byte {
	var def bytes.Buffer
	check.Must(g.WriteTo(&def))
	return def.Bytes()
}

func TestExportAndImport(t *testing.T) {
	s := op.NewScope()
	op.Neg(s, op.Placeholder(s, tf.Int32))
	def := export(check.Must(s.Finalize()))

	r := tftest.NewRig(t)
	check.OK(t, r.Graph.Import(def, "plain"))
	feeds := tftest.Feeds{check.Must(r.Graph.Output("plain/Placeholder")): tensor(int32(1))}
	check.Equal(t, r.Do(feeds, check.Must(r.Graph.Output("plain/Neg:0"))), []any{int32(-1)})

	options := tf.GraphImportOptions{Prefix: "mapped", Device: "/device:CPU:0"}
	options.AddInputMapping("Placeholder", 0, r.Const(int32(5)))
	check.OK(t, r.Graph.ImportWithOptions(def, options))
	r.Gives(r.Graph.Operation("mapped/Neg").Output(0), int32(-5))
	check.Equal(t, r.Graph.Operation("mapped/Neg").Device(), "/device:CPU:0")
	check.Equal(t, len(r.Graph.Operations()), 5)
}

func TestAnOperationDescribesItselfAndKeepsItsGraph(t *testing.T) {
	s := op.NewScope()
	input := op.Placeholder(s, tf.Half, op.PlaceholderShape(tf.MakeShape(-1, 6)))
	split := op.Split(s, op.Const(s, int32(1)), input, 3)[2]
	runtime.GC()
	check.Equal(t, []any{split.String(), split.Op.Type()}, []any{"Split:2", "Split"})
	check.Equal(t, []int{split.Op.NumInputs(), split.Op.NumOutputs()}, []int{2, 3})
	check.Equal(t, []any{split.DataType(), split.Shape().String()}, []any{tf.Half, "[?, 2]"})
	check.Equal(t, check.Must(split.Op.OutputListSize("output")), 3)
	check.OK(t, split.SetShape(tf.MakeShape(4, -1)))
	check.Equal(t, check.Must(split.Shape().ToSlice()), []int64{4, 2})
	check.Fails(t, split.SetShape(tf.ScalarShape()), tf.InvalidArgument)
}

func TestAttributesOfEveryTypeAreReadBack(t *testing.T) {
	attrs := map[string]any{
		"_s": "a\x00", "_i": int64(-1), "_f": float32(0.5), "_b": false, "_d": tf.Uint4, "_unknown": tf.Shape{},
		"_ss": []string{"", "b"}, "_is": []int64{0, 1 << 40}, "_fs": []float32{1, 2}, "_bs": []bool{true, false},
		"_ds": []tf.DataType{tf.Float, tf.String}, "_shapes": []tf.Shape{{}, tf.ScalarShape(), tf.MakeShape(-1, 0)},
		"_t": tensor("a"), "_ts": []*tf.Tensor{tensor(int8(1)), tensor([]bool{true})},
	}
	g := tf.NewGraph()
	node := check.Must(g.AddOperation(tf.OpSpec{Type: "NoOp", Attrs: attrs}))
	check.Equal(t, check.Must(node.Attr("_t")).(*tf.Tensor).Value(), any("a"))
	check.Equal(t, check.Must(node.Attr("_ts")).([]*tf.Tensor)[1].Value(), any([]bool{true}))
	delete(attrs, "_t")
	delete(attrs, "_ts")
	for name, want := range attrs {
		check.Equal(t, check.Must(node.Attr(name)), want)
	}
	s := op.NewScopeWithGraph(g)
	check.Equal(t, check.Must(op.Squeeze(s, op.Const(s, true)).Op.Attr("squeeze_dims")), any([]int64(nil)))
}

func TestMisusedGraphsGiveErrors(t *testing.T) {
	g, noGraph, noOperation := tf.NewGraph(), (*tf.Graph)(nil), (*tf.Operation)(nil)
	own, foreign := op.Const(op.NewScopeWithGraph(g), int32(1)), op.Const(op.NewScope(), int32(1))
	closed := tensor(true)
	closed.Close()
	negate := func(inputs ...tf.Input) error {
		return check.ErrorOf(g.AddOperation(tf.OpSpec{Type: "Neg", Input: inputs}))
	}
	with := func(name string, value any) error {
		attrs := map[string]any{"dtype": tf.Float, name: value}
		return check.ErrorOf(g.AddOperation(tf.OpSpec{Type: "Placeholder", Attrs: attrs}))
	}
	before := export(g)
	for phrase, err := range map[string]error{
		"not registered": check.ErrorOf(g.AddOperation(tf.OpSpec{Type: "Nonsense"})),
		"Duplicate":      check.ErrorOf(g.AddOperation(tf.OpSpec{Type: "NoOp", Name: "Const"})),
		"zero byte":      check.ErrorOf(g.AddOperation(tf.OpSpec{Type: "NoOp", Name: "a\x00"})),
		"control dependency 0": check.ErrorOf(g.AddOperation(tf.OpSpec{
			Type: "NoOp", ControlDependencies: []*tf.Operation{nil},
		})),
		"another graph":         negate(foreign),
		"no output 1":           negate(own.Op.Output(1)),
		"operation is nil":      negate(tf.Output{}),
		"not an Output":         negate(nil),
		"More Input() calls":    negate(own, own),
		"single Tensor":         negate(tf.OutputList{}),
		"of type int":           with("shape", 1),
		"when 'shape' expected": with("shape", "a"),
		"too large":             with("shape", tf.MakeShape(-2)),
		"dtype 77":              with("dtype", tf.DataType(77)),
		"is closed":             with("_tensor", closed),
		"_class":                with("_class", "a"),
		"Invalid GraphDef":      g.Import([]byte("junk"), ""),
		"graph is nil":          noGraph.Import(nil, ""),
		"NewGraph":              check.ErrorOf(tf.NewSession(&tf.Graph{}, nil)),
		"no attr named":         check.ErrorOf(own.Op.Attr("nonsense")),
		"is nil":                check.ErrorOf(noOperation.Attr("dtype")),
		"no operation":          check.ErrorOf(g.Output("nonsense:0")),
		"no-such-library":       check.ErrorOf(tf.LoadLibrary("/no-such-library.so")),
	} {
		check.Fails(t, err, nil, phrase)
	}
	check.Equal(t, len(export(g)), len(before))
	check.Equal(t, noOperation.Name(), "")
	check.Equal(t, tf.Output{}.Shape(), tf.Shape{})
	check.Equal(t, own.Op.Output(-1).DataType(), tf.DataType(0))
}
