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
	feeds    []feed // One for each tensor of the arguments.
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
	p := &program{graph: tf.NewGraph(), options: sessionOptions(f.Device, true), reusable: forgets(source)}
	err := cmp.Or(source.Err(), graph.Err())
	if err == nil {
		err = p.graph.ImportWithOptions(def.Encode(), tf.GraphImportOptions{Device: f.Device})
	}
	if err == nil {
		err = p.bind(f, feeds, fetches)
	}
	if err != nil {
		return nil, internal("load the graph", err)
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
		if p.isFed(output) { // TensorFlow refuses to fetch it.
			copied, err := p.graph.AddOperation(tf.OpSpec{Type: "Identity", Name: fmt.Sprint("tfplasma/fed_", i), Input: []tf.Input{output}})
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
	return p.token.Op != nil && p.token.String() == name || slices.ContainsFunc(p.feeds, func(f feed) bool { return f.output.String() == name })
}

var iteratorOp = regexp.MustCompile(`^(IteratorGetNext|MakeIterator|AnonymousIterator)`)

// rewrite has the graph read and write datasets as tensors. A dataset takes over its placeholder's
// name, so that the consumers stay as they are.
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

// The ops that were registered when a graph was first loaded. TensorFlow's own list always parses.
var knownOps = sync.OnceValue(func() map[string]tfproto.OpDef {
	ops, _ := tfproto.DecodeOps(tf.RegisteredOps())
	return ops
})

// These stateful ops keep nothing, or keep it in resources. Random ones do keep their position,
// which matters only if they have a seed.
var forgetfulOp = regexp.MustCompile(`Variable|^Var[A-Z]|^Resource(Apply|Sparse|Gather|Scatter|Strided)|Dataset(V\d)?$|DatasetToSingleElement|` +
	`^(Anonymous|Delete|Dummy|Optional|Random|StatelessRandom|Truncated|Multinomial)|^IteratorGetNext|^MakeIterator$|` +
	`^(Mutable(Dense)?)?HashTable|^(Initialize|Lookup)Table|^(While|If|Case|StatefulPartitionedCall|Assert|PrintV2|Timestamp|CheckNumerics|DestroyResourceOp)$`)

// forgets reports whether a session whose resources were cleared gives the answers of a new one.
func forgets(graph tfproto.View) bool {
	functions := tfproto.Functions(graph)
	for node := range tfproto.AllNodes(graph) {
		name := node.Op()
		op, known := knownOps()[name]
		if !known && functions[name].Data == nil || op.Stateful && (!forgetfulOp.MatchString(name) || node.Int("seed") != 0 || node.Int("seed2") != 0) {
			return false
		}
	}
	return true
}
