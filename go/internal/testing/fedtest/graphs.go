//go:build cgo

package fedtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A Graph is a GraphDef that is being written.
type Graph struct {
	// InitOp becomes the function's.
	InitOp string
	def    *tfproto.Message
	count  int
}

// Attrs are what tfproto.EncodeAttr takes, a tf.DataType, a list of them, or an encoded AttrValue.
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
	tensor := Value(value, "").(federated.Tensor)
	content := tensor.Bytes()
	texts, err := tensor.Strings()
	if err == nil {
		content = nil
	}
	return tfproto.AddConst(g.def, g.name(), tfproto.DataType(tensor.DType()), tensor.Shape(), content, texts)
}

// Dataset adds a node for a dataset of scalars.
func (g *Graph) Dataset(op string, dtypes []tf.DataType, attrs Attrs, inputs ...string) string {
	all := Attrs{"output_types": dtypes, "output_shapes": tfproto.ListAttr(slices.Repeat([]tfproto.Shape{{}}, len(dtypes)))}
	maps.Copy(all, attrs)
	return g.Add(op, all, inputs...)
}

// A Step is a node of a library function, whose parameters are x0, x1... and nodes step0, step1...
// Its Output, if it names one, is a result.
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

// Function returns a function of that type. The body maps the names of the parameter's tensors and
// datasets to those of the result's.
func Function(signature string, body func(g *Graph, in []string) []string) *federated.TensorFlow {
	t := Type(signature).(federated.FunctionType)
	g, f := &Graph{def: tfproto.New()}, &federated.TensorFlow{Type: t}
	var in []string
	if t.Parameter != nil {
		f.Parameter = new(bind(t.Parameter, func(leaf federated.Type) string {
			attrs := Attrs{"dtype": tf.Variant}
			if tensor, ok := leaf.(federated.TensorType); ok {
				attrs = Attrs{"dtype": tf.DataType(tensor.DType), "shape": append(tfproto.Shape{}, tensor.Shape...)}
			}
			in = append(in, g.Add("Placeholder", attrs))
			return in[len(in)-1]
		}))
	}
	out := body(g, in)
	f.Result = bind(t.Result, func(federated.Type) (name string) {
		name, out = out[0], out[1:]
		return name
	})
	const graphVersions, producer = 4, 1575 // That of TFF's TensorFlow.
	f.Graph, f.InitOp = g.def.Child(graphVersions, tfproto.New().Number(1, producer)).Encode(), g.InitOp
	return f
}

func bind(t federated.Type, name func(leaf federated.Type) string) (b federated.Binding) {
	port := func() string {
		node, index, _ := strings.Cut(name(t), ":")
		return node + ":" + cmp.Or(index, "0")
	}
	switch t := t.(type) {
	case federated.StructType:
		for _, field := range t {
			b.Elements = append(b.Elements, bind(field.Type, name))
		}
	case federated.SequenceType:
		b.Dataset = port()
	default:
		b.Tensor = port()
	}
	return b
}

// Op returns a function that is one op, whose attribute T is dtype.
func Op(signature, op string, dtype tf.DataType) *federated.TensorFlow {
	return Function(signature, func(g *Graph, in []string) []string { return []string{g.Add(op, Attrs{"T": dtype}, in...)} })
}

// Plus returns a function that adds n to an int32.
func Plus(n int32) *federated.TensorFlow {
	return Function("(int32 -> int32)", func(g *Graph, in []string) []string {
		return []string{g.Add("AddV2", Attrs{"T": tf.Int32}, in[0], g.Const(n))}
	})
}
