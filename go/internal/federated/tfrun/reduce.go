//go:build cgo

package tfrun

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/datasetgraph"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

// The op ReduceDataset compiles its function again in every run, which takes most of the time of a client's
// training. A While op compiles its body once in a session, but is slower for each element. So a reduction is
// rewritten as a While if its function has at least this many nodes.
const costlyReduction = 50

// hasGPU reports whether this machine has a GPU. If it does, reductions are not rewritten, because a While is not
// known to work with its iterator on one device and its variables on another.
var hasGPU = sync.OnceValue(func() bool { return runOn("/device:GPU:0") == nil })

// loops writes the functions that replace a graph's reductions.
type loops struct {
	functions map[string]tfproto.Function
	library   *tfproto.Message
	written   map[string][]byte // For each loop in the library, the attribute that names it.
}

// reduceInLoops copies a graph, and replaces each costly ReduceDataset with a call of a function that loops.
func reduceInLoops(graph tfproto.View) *tfproto.Message {
	l := loops{tfproto.Functions(graph), tfproto.New(), map[string][]byte{}}
	edited := tfproto.Read(tfproto.EditFunctions(graph, l.editFunction).Encode())
	return tfproto.EditNodes(edited, func(into *tfproto.Message, node tfproto.Node) {
		replaced, _ := l.replace(node)
		replaced.CopyTo(into, "")
	}).Raw(l.library.Encode())
}

func (l loops) editFunction(function tfproto.Function) *tfproto.Message {
	calls := map[string]tfproto.Node{}
	for node := range function.Nodes() {
		if call, replaced := l.replace(node); replaced {
			calls[node.Name()] = call
		}
	}
	if len(calls) == 0 {
		return tfproto.New().Raw(function.Data)
	}
	return function.Edit(func(node tfproto.Node) tfproto.Node {
		if call, replaced := calls[node.Name()]; replaced {
			return call
		}
		return node
	}, func(tensor string) string {
		if node, index, found := strings.Cut(tensor, ":components:"); found && calls[node].Data != nil {
			return node + ":output:" + index
		}
		return tensor
	})
}

// size counts the nodes of a function and of those that it calls.
func (l loops) size(name string, seen map[string]bool) (nodes int) {
	function, found := l.functions[name]
	if !found || seen[name] {
		return 0
	}
	seen[name] = true
	for node := range function.Nodes() {
		nodes++
		for _, callee := range append(node.Callees(), node.Op()) {
			nodes += l.size(callee, seen)
		}
	}
	return nodes
}

func (l loops) replace(node tfproto.Node) (_ tfproto.Node, replaced bool) {
	if node.Op() != "ReduceDataset" {
		return node, false
	}
	callees := node.Callees()
	if len(callees) != 1 || l.size(callees[0], map[string]bool{}) < costlyReduction {
		return node, false
	}
	r := reduction{
		step: node.Attr("f").Data, state: node.DataTypes("Tstate"), captured: node.DataTypes("Targuments"),
	}
	parameters := l.functions[callees[0]].Parameters()
	if len(parameters) <= len(r.state)+len(r.captured) || slices.Contains(parameters, 0) {
		return node, false
	}
	r.element = parameters[len(r.state) : len(parameters)-len(r.captured)]
	name := fmt.Sprintf("tfplasma_reduce_%x", sha256.Sum256(fmt.Append(nil, r)))
	if l.written[name] == nil {
		l.written[name] = r.write(l.library, name)
	}
	attrs := callAttrs(l.written[name], r.parameters(), r.state)
	return tfproto.NewNode(node.Name(), "StatefulPartitionedCall", attrs, node.Inputs()...), true
}

func callAttrs(function []byte, in, out []tfproto.DataType) tfproto.Attrs {
	return tfproto.Attrs{"f": function, "Tin": tfproto.ListAttr(in), "Tout": tfproto.ListAttr(out)}
}

// A reduction describes one ReduceDataset. Its step is a function that takes the state, an element and the
// captured tensors, and returns the next state.
type reduction struct {
	// step is the attribute that names the step's function.
	step                     []byte
	state, element, captured []tfproto.DataType
}

// parameters returns the dtypes of ReduceDataset's inputs: the dataset, the first state and the captured tensors.
func (r reduction) parameters() []tfproto.DataType {
	return slices.Concat([]tfproto.DataType{tfproto.DataType(tf.Variant)}, r.state, r.captured)
}

// numbered returns count names that are the prefix followed by first, first+1 and so on.
func numbered(prefix string, first, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, first+i))
	}
	return names
}

// write adds to the library a function that does what ReduceDataset does, and returns the attribute that names it.
// The loop's variables are the next element, if there is one, then the state, the captured tensors and the
// iterator. The While stays a single op, and is not lowered to Switch and Merge ops, so each step ends before the
// next begins.
func (r reduction) write(library *tfproto.Message, name string) []byte {
	carried := append(r.parameters(), tfproto.DataType(tf.Resource))
	state, captured := numbered("x", 1, len(r.state)), numbered("x", 1+len(r.state), len(r.captured))
	elements := datasetgraph.ElementAttrs("output_types", r.element)
	next := func(in *tfproto.FunctionDef, iterator, after string) string {
		return in.Add("next", "IteratorGetNextAsOptional", elements, iterator, "^"+after) + ":optional:0"
	}

	condition := tfproto.NewFunction(name+"_condition", carried)
	condition.Return(tfproto.DataType(tf.Bool), condition.Add("more", "OptionalHasValue", nil, "x0")+":has_value:0")

	body, iterator := tfproto.NewFunction(name+"_body", carried), fmt.Sprint("x", len(carried)-1)
	element := numbered(body.Add("element", "OptionalGetValue", elements, "x0")+":components:", 0, len(r.element))
	stepAttrs := callAttrs(r.step, slices.Concat(r.state, r.element, r.captured), r.state)
	step := body.Add("step", "StatefulPartitionedCall", stepAttrs, slices.Concat(state, element, captured)...)
	nextElement, nextState := next(body, iterator, step), numbered(step+":output:", 0, len(r.state))
	for i, tensor := range slices.Concat([]string{nextElement}, nextState, captured, []string{iterator}) {
		body.Return(carried[i], tensor)
	}

	whole := tfproto.NewFunction(name, r.parameters())
	iterator = whole.Add("iterator", "AnonymousIteratorV3", elements) + ":handle:0"
	first := next(whole, iterator, whole.Add("start", "MakeIterator", nil, "x0", iterator))
	attrs := tfproto.Attrs{
		"T": tfproto.ListAttr(carried), "cond": condition.AddTo(library), "body": body.AddTo(library),
	}
	loop := whole.Add("loop", "While", attrs, slices.Concat([]string{first}, state, captured, []string{iterator})...)
	for i, tensor := range numbered(loop+":output:", 1, len(r.state)) {
		whole.Return(r.state[i], tensor)
	}
	return whole.AddTo(library)
}
