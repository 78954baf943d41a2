//go:build cgo

// Package fedgraph writes the TensorFlow functions of federated computations for tests.
package fedgraph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A Graph is a GraphDef that is being written.
type Graph struct {
	// InitOp names the op that initializes the graph, if it has one.
	InitOp string
	def    *tfproto.Message
	count  int
}

// Attrs are a node's attributes. Each is a value that tfproto.EncodeAttr takes, a tf.DataType, a []tf.DataType, or
// an AttrValue that is already encoded.
type Attrs map[string]any

func (a Attrs) encode() tfproto.Attrs {
	encoded := tfproto.Attrs{}
	for name, value := range a {
		switch value := value.(type) {
		case []byte:
			encoded[name] = value
		case tf.DataType:
			encoded[name] = tfproto.EncodeAttr(tfproto.DataType(value))
		case []tf.DataType:
			encoded[name] = tfproto.ListAttr(protoTypes(value))
		default:
			encoded[name] = tfproto.EncodeAttr(value)
		}
	}
	return encoded
}

func protoTypes(dtypes []tf.DataType) (converted []tfproto.DataType) {
	for _, dtype := range dtypes {
		converted = append(converted, tfproto.DataType(dtype))
	}
	return converted
}

func (g *Graph) name() string {
	g.count++
	return fmt.Sprint("n", g.count)
}

// Add adds a node, and returns its name.
func (g *Graph) Add(op string, attrs Attrs, inputs ...string) string {
	return tfproto.AddNode(g.def, g.name(), op, attrs.encode(), inputs...)
}

// Const adds a constant.
func (g *Graph) Const(value any) string {
	tensor := fedtest.Value(value, "").(tffvalue.Tensor)
	content := tensor.Bytes()
	texts, err := tensor.Strings()
	if err == nil {
		content = nil
	}
	return tfproto.AddConst(g.def, g.name(), tfproto.DataType(tensor.DType()), tensor.Shape(), content, texts)
}

// Dataset adds a node for a dataset of scalars.
func (g *Graph) Dataset(op string, dtypes []tf.DataType, attrs Attrs, inputs ...string) string {
	scalars := slices.Repeat([]tfproto.Shape{{}}, len(dtypes))
	all := Attrs{"output_types": dtypes, "output_shapes": tfproto.ListAttr(scalars)}
	maps.Copy(all, attrs)
	return g.Add(op, all, inputs...)
}

// A Step is a node of a library function. The function's parameters are named x0, x1 and so on, and its nodes
// step0, step1 and so on. If Output is set, that output of the node is a result of the function, of type DType.
type Step struct {
	Op, Output string
	DType      tf.DataType
	Attrs      Attrs
	Inputs     []string
}

// Define adds a function to the library, and returns the attribute that names it.
func (g *Graph) Define(parameters []tf.DataType, steps ...Step) []byte {
	function := tfproto.NewFunction(g.name()+"_function", protoTypes(parameters))
	for i, step := range steps {
		node := function.Add(fmt.Sprint("step", i), step.Op, step.Attrs.encode(), step.Inputs...)
		if step.Output != "" {
			function.Return(tfproto.DataType(step.DType), node+":"+step.Output+":0")
		}
	}
	return function.AddTo(g.def)
}

// Function returns a function whose type is the signature. The body adds nodes to the graph. It is given the names
// of the parameter's tensors and datasets, in order, and returns the names of the result's.
func Function(signature string, body func(g *Graph, in []string) []string) *tffvalue.TensorFlow {
	t := fedtest.Type(signature).(tffvalue.FunctionType)
	g, f := &Graph{def: tfproto.New()}, &tffvalue.TensorFlow{Type: t}
	var in []string
	if t.Parameter != nil {
		f.Parameter = new(bind(t.Parameter, func(leaf tffvalue.Type) string {
			attrs := Attrs{"dtype": tf.Variant}
			if tensor, ok := leaf.(tffvalue.TensorType); ok {
				attrs = Attrs{"dtype": tf.DataType(tensor.DType), "shape": append(tfproto.Shape{}, tensor.Shape...)}
			}
			in = append(in, g.Add("Placeholder", attrs))
			return in[len(in)-1]
		}))
	}
	out := body(g, in)
	f.Result = bind(t.Result, func(tffvalue.Type) (name string) {
		name, out = out[0], out[1:]
		return name
	})
	const graphVersions, producer = 4, 1575 // This is the graph version of the TensorFlow that TFF uses.
	f.Graph, f.InitOp = g.def.Child(graphVersions, tfproto.New().Number(1, producer)).Encode(), g.InitOp
	return f
}

func bind(t tffvalue.Type, name func(leaf tffvalue.Type) string) (b tffvalue.Binding) {
	port := func() string {
		node, index, _ := strings.Cut(name(t), ":")
		return node + ":" + cmp.Or(index, "0")
	}
	switch t := t.(type) {
	case tffvalue.StructType:
		for _, field := range t {
			b.Elements = append(b.Elements, bind(field.Type, name))
		}
	case tffvalue.SequenceType:
		b.Dataset = port()
	default:
		b.Tensor = port()
	}
	return b
}

// Op returns a function that is one op, whose attribute T is dtype.
func Op(signature, op string, dtype tf.DataType) *tffvalue.TensorFlow {
	return Function(signature, func(g *Graph, in []string) []string {
		return []string{g.Add(op, Attrs{"T": dtype}, in...)}
	})
}

// Plus returns a function that adds n to an int32.
func Plus(n int32) *tffvalue.TensorFlow {
	return Function("(int32 -> int32)", func(g *Graph, in []string) []string {
		return []string{g.Add("AddV2", Attrs{"T": tf.Int32}, in[0], g.Const(n))}
	})
}
