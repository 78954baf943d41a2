package tfproto_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestAttributesSurviveEncoding(t *testing.T) {
	kinds := []*rapid.Generator[any]{
		rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Float32().AsAny(), rapid.Bool().AsAny(),
		rapid.Just(tfproto.DataType(9)).AsAny(),
		rapid.SampledFrom([]tfproto.Shape{nil, {}, {0}, {-1, 3}}).AsAny(),
	}
	check.Property(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SampledFrom(kinds).Draw(t, "kind"), 1, 5).Draw(t, "values")
		var joined []byte
		for _, value := range values {
			lone, err := tfproto.DecodeAttr(tfproto.EncodeAttr(value))
			check.OK(t, err)
			check.Equal(t, lone, []any{value})
			joined = append(joined, tfproto.EncodeAttr(value)...)
		}
		listed, err := tfproto.DecodeAttr(tfproto.EncodeListAttr(joined))
		check.OK(t, err)
		check.Equal(t, listed, values)
	})
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\x0a\x04\x1a\x02\x01\x02"))
	f.Add([]byte("\x2a\x0b\x0a\x01s\x12\x06\x0a\x04\x0a\x02in"))
	f.Fuzz(func(t *testing.T, message []byte) {
		_, _ = tfproto.DecodeOps(message)
		_, _ = tfproto.DecodeSignatures(message)
		if _, err := tfproto.DecodeAttr(message); err == nil {
			_, err = tfproto.DecodeAttr(append(message, 0x0a)) // A tag with no value.
			check.Fails(t, err, nil, "malformed")
		}
	})
}

func FuzzEditGraph(f *testing.F) {
	graph := tfproto.New()
	constant := tfproto.AddConst(graph, "a", 7, nil, nil, []string{"x"})
	tfproto.AddNode(graph, "b", "Identity", tfproto.Attrs{"seed": tfproto.EncodeAttr(int64(1))}, constant)
	function := tfproto.NewFunction("f", []tfproto.DataType{1})
	function.Return(1, function.Add("c", "Neg", nil, "x0")+":y:0")
	tfproto.AddNode(graph, "d", "If", tfproto.Attrs{"f": function.AddTo(graph)})
	f.Add(graph.Encode())
	f.Fuzz(func(t *testing.T, message []byte) {
		describe := func(graph tfproto.View) (nodes []string) {
			for node := range tfproto.AllNodes(graph) {
				nodes = append(nodes, fmt.Sprint(node.Name(), node.Op(), node.Int("seed"),
					node.Inputs(), node.Callees(), node.DataTypes("T")))
			}
			slices.Sort(nodes)
			return nodes
		}
		source := tfproto.Read(message)
		want := describe(source)
		edited := tfproto.EditFunctions(source, func(function tfproto.Function) *tfproto.Message {
			sameNode := func(node tfproto.Node) tfproto.Node { return node }
			return function.Edit(sameNode, func(tensor string) string { return tensor })
		})
		copied := tfproto.DropAttrs(tfproto.Read(edited.Encode()), func(string, string, []byte) bool { return false })
		if source.Err() == nil {
			check.Equal(t, describe(tfproto.Read(copied.Encode())), want)
		}
	})
}
