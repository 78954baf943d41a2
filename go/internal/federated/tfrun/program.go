//go:build cgo

package tfrun

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A program is a function's graph, rewritten for one form of arguments and loaded.
type program struct {
	graph    *tf.Graph
	options  *tf.SessionOptions
	feeds    []feed // There is one for each tensor of the arguments.
	fetches  []tf.Output
	init     *tf.Operation
	token    tf.Output
	reusable bool
}

type feed struct {
	output tf.Output
	dtype  tf.DataType
	shape  tf.Shape
}

func compile(f *Function, arguments []Argument) (*program, error) {
	source := tfproto.Read(f.Graph)
	graph := source
	if !hasGPU() {
		graph = tfproto.Read(reduceInLoops(source).Encode())
	}
	def, feeds, fetches := rewrite(graph, f, arguments)
	p := &program{graph: tf.NewGraph(), options: sessionOptions(f.Device, true), reusable: canReuseSession(source)}
	err := cmp.Or(source.Err(), graph.Err())
	if err == nil {
		err = p.graph.ImportWithOptions(def.Encode(), tf.GraphImportOptions{Device: f.Device})
	}
	if err == nil {
		err = p.bind(f, feeds, fetches)
	}
	if err != nil {
		return nil, internalError("load the graph", err)
	}
	return p, nil
}

func (p *program) bind(f *Function, feeds, fetches []string) error {
	for _, name := range feeds {
		output, err := p.graph.Output(name)
		if err != nil {
			return err
		}
		p.feeds = append(p.feeds, feed{output, output.DataType(), output.Shape()})
	}
	p.token, _ = p.graph.Output(f.SessionToken) // The client's optimizer may have removed it.
	for i, name := range fetches {
		output, err := p.graph.Output(name)
		if err != nil {
			return err
		}
		if p.isFed(output) { // TensorFlow cannot fetch a tensor that is also fed, so this fetches a copy.
			identity := tf.OpSpec{Type: "Identity", Name: fmt.Sprint("tfplasma/fed_", i), Input: []tf.Input{output}}
			copied, err := p.graph.AddOperation(identity)
			if err != nil {
				return err
			}
			output = copied.Output(0)
		}
		p.fetches = append(p.fetches, output)
	}
	if p.init = p.graph.Operation(f.InitOp); p.init == nil && f.InitOp != "" {
		return fmt.Errorf("it has no operation %q to initialize it", f.InitOp)
	}
	return nil
}

func (p *program) isFed(output tf.Output) bool {
	name := output.String()
	return p.token.Op != nil && p.token.String() == name ||
		slices.ContainsFunc(p.feeds, func(f feed) bool { return f.output.String() == name })
}

var iteratorOp = regexp.MustCompile(`^(IteratorGetNext|MakeIterator|AnonymousIterator)`)

// rewrite changes a graph so that its dataset parameters are fed, and its dataset results fetched, as plain
// tensors. A fed dataset takes the name of the placeholder that it replaces, so the nodes that read it need no
// change.
func rewrite(source tfproto.View, f *Function, arguments []Argument) (def *tfproto.Message, feeds, fetches []string) {
	datasets, replaced := tfproto.New(), map[string]bool{}
	for i, port := range f.Parameters {
		if !port.Dataset {
			feeds = append(feeds, port.Name)
			continue
		}
		name := strings.TrimSuffix(port.Name, ":0")
		replaced[name] = true
		feeds = append(feeds, addFedDataset(datasets, name, arguments[i])...)
	}
	for i, port := range f.Results {
		if port.Dataset {
			port.Name = tfproto.AddNode(datasets, fmt.Sprint("tfplasma/result_", i), "DatasetToGraphV2",
				tfproto.Attrs{"strip_device_assignment": tfproto.EncodeAttr(true)}, port.Name)
		}
		fetches = append(fetches, port.Name)
	}
	def = tfproto.EditNodes(source, func(into *tfproto.Message, node tfproto.Node) {
		switch {
		case replaced[node.Name()]:
		case f.Device != "" && iteratorOp.MatchString(node.Op()):
			node.CopyTo(into, "/device:CPU:0")
		default:
			node.CopyTo(into, "")
		}
	})
	return def.Raw(datasets.Encode()), feeds, fetches
}

// knownOps returns the ops that were registered when it was first called. TensorFlow's own list always parses.
var knownOps = sync.OnceValue(func() map[string]tfproto.OpDef {
	ops, _ := tfproto.DecodeOps(tf.RegisteredOps())
	return ops
})

// clearableOp matches the stateful ops that have no state between runs, or have it only in resources, which a
// session can clear. A random op does remember its position, but that shows only if the op has a seed.
var clearableOp = regexp.MustCompile(strings.Join([]string{
	`Variable|^Var[A-Z]|^Resource(Apply|Sparse|Gather|Scatter|Strided)`,
	`Dataset(V\d)?$|DatasetToSingleElement`,
	`^(Anonymous|Delete|Dummy|Optional|Random|StatelessRandom|Truncated|Multinomial)`,
	`^IteratorGetNext|^MakeIterator$`,
	`^(Mutable(Dense)?)?HashTable|^(Initialize|Lookup)Table`,
	`^(While|If|Case|StatefulPartitionedCall|Assert|PrintV2|Timestamp|CheckNumerics|DestroyResourceOp)$`,
}, "|"))

// canReuseSession reports whether, for this graph, a session whose resources were cleared behaves as a new one
// does.
func canReuseSession(graph tfproto.View) bool {
	functions := tfproto.Functions(graph)
	for node := range tfproto.AllNodes(graph) {
		name := node.Op()
		op, known := knownOps()[name]
		if !known && functions[name].Data == nil {
			return false
		}
		if op.Stateful && (!clearableOp.MatchString(name) || node.Int("seed") != 0 || node.Int("seed2") != 0) {
			return false
		}
	}
	return true
}
