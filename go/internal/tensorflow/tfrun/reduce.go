//go:build cgo

package tfrun

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/tf"
)

// ReduceDataset compiles its function again in every run, which is most of the time of a client's
// training. A While compiles once in a session, but takes longer for each element. So a reduction
// becomes a loop if its function has this many nodes.
const costlyReduction = 50

// A While is not known to work with an iterator on one device and variables on another.
var hasGPU = sync.OnceValue(func() bool { return runOn("/device:GPU:0") == nil })

// loops writes the functions that stand for a graph's reductions.
type loops struct {
	functions map[string]tfproto.Function
	library   *tfproto.Message
	written   map[string][]byte // The attributes that name them.
}

// reduceInLoops copies a graph, with a call of a loop for each costly ReduceDataset.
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
	r := reduction{step: node.Attr("f").Data, state: node.DataTypes("Tstate"), captured: node.DataTypes("Targuments")}
	parameters := l.functions[callees[0]].Parameters()
	if len(parameters) <= len(r.state)+len(r.captured) || slices.Contains(parameters, 0) {
		return node, false
	}
	r.element = parameters[len(r.state) : len(parameters)-len(r.captured)]
	name := fmt.Sprintf("tfplasma_reduce_%x", sha256.Sum256(fmt.Append(nil, r)))
	if l.written[name] == nil {
		l.written[name] = r.write(l.library, name)
	}
	return tfproto.NewNode(node.Name(), "StatefulPartitionedCall", callAttrs(l.written[name], r.parameters(), r.state), node.Inputs()...), true
}

func callAttrs(function []byte, in, out []tfproto.DataType) tfproto.Attrs {
	return tfproto.Attrs{"f": function, "Tin": tfproto.ListAttr(in), "Tout": tfproto.ListAttr(out)}
}

// A reduction's step takes the state, an element and the captured tensors, and gives the next state.
type reduction struct {
	step                     []byte // The attribute that names it.
	state, element, captured []tfproto.DataType
}

// parameters are those of ReduceDataset.
func (r reduction) parameters() []tfproto.DataType {
	return slices.Concat([]tfproto.DataType{tfproto.DataType(tf.Variant)}, r.state, r.captured)
}

// numbered returns count names, which end in the numbers from first.
func numbered(prefix string, first, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, first+i))
	}
	return names
}

// write adds a function that does what ReduceDataset does. Its loop carries the next element as an
// optional, the state, the captured tensors and the iterator. The While is not lowered to switches,
// so each step ends before the next begins.
func (r reduction) write(library *tfproto.Message, name string) []byte {
	carried := append(r.parameters(), tfproto.DataType(tf.Resource))
	state, captured := numbered("x", 1, len(r.state)), numbered("x", 1+len(r.state), len(r.captured))
	elements := elementAttrs("output_types", r.element)
	next := func(in *tfproto.FunctionDef, iterator, after string) string {
		return in.Add("next", "IteratorGetNextAsOptional", elements, iterator, "^"+after) + ":optional:0"
	}

	condition := tfproto.NewFunction(name+"_condition", carried)
	condition.Return(tfproto.DataType(tf.Bool), condition.Add("more", "OptionalHasValue", nil, "x0")+":has_value:0")

	body, iterator := tfproto.NewFunction(name+"_body", carried), fmt.Sprint("x", len(carried)-1)
	element := numbered(body.Add("element", "OptionalGetValue", elements, "x0")+":components:", 0, len(r.element))
	step := body.Add("step", "StatefulPartitionedCall", callAttrs(r.step, slices.Concat(r.state, r.element, r.captured), r.state), slices.Concat(state, element, captured)...)
	for i, tensor := range slices.Concat([]string{next(body, iterator, step)}, numbered(step+":output:", 0, len(r.state)), captured, []string{iterator}) {
		body.Return(carried[i], tensor)
	}

	whole := tfproto.NewFunction(name, r.parameters())
	iterator = whole.Add("iterator", "AnonymousIteratorV3", elements) + ":handle:0"
	first := next(whole, iterator, whole.Add("start", "MakeIterator", nil, "x0", iterator))
	attrs := tfproto.Attrs{"T": tfproto.ListAttr(carried), "cond": condition.AddTo(library), "body": body.AddTo(library)}
	loop := whole.Add("loop", "While", attrs, slices.Concat([]string{first}, state, captured, []string{iterator})...)
	for i, tensor := range numbered(loop+":output:", 1, len(r.state)) {
		whole.Return(r.state[i], tensor)
	}
	return whole.AddTo(library)
}
