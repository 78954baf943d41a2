package tfproto

import (
	"iter"
	"maps"
	"slices"
)

// The fields of GraphDef, FunctionDefLibrary, FunctionDef and NodeDef.
const (
	graphNode       = 1
	graphLibrary    = 2
	libraryFunction = 1
	functionNode    = 3
	nodeName        = 1
	nodeOp          = 2
	nodeInput       = 3
	nodeDevice      = 4
	nodeAttr        = 5
	entryKey        = 1
	entryValue      = 2
)

// Attrs maps names to AttrValues.
type Attrs map[string][]byte

// ListAttr makes an AttrValue of a list of what EncodeAttr takes.
func ListAttr[V any](values []V) []byte {
	var joined []byte
	for _, value := range values {
		joined = append(joined, EncodeAttr(value)...)
	}
	return EncodeListAttr(joined)
}

// AddNode adds a node to a GraphDef, and returns its name.
func AddNode(graph *Message, name, op string, attrs Attrs, inputs ...string) string {
	node := New().Text(nodeName, name).Text(nodeOp, op)
	for _, input := range inputs {
		node.Text(nodeInput, input)
	}
	for _, key := range slices.Sorted(maps.Keys(attrs)) {
		node.Child(nodeAttr, New().Text(entryKey, key).Bytes(entryValue, attrs[key]))
	}
	graph.Child(graphNode, node)
	return name
}

// AddConst adds a constant whose elements are plain bytes, or else texts.
func AddConst(graph *Message, name string, dtype DataType, shape []int64, content []byte, texts []string) string {
	const tensorDType, tensorShape, tensorContent, tensorString = 1, 2, 4, 8
	tensor := New().Number(tensorDType, uint64(dtype)).Bytes(tensorShape, append(Shape{}, shape...).encode()).Bytes(tensorContent, content)
	for _, text := range texts {
		tensor.Bytes(tensorString, []byte(text))
	}
	return AddNode(graph, name, "Const", Attrs{"dtype": EncodeAttr(dtype), "value": New().Child(attrTensor, tensor).Encode()})
}

// A Node views a NodeDef.
type Node struct{ View }

// Name returns the node's name.
func (n Node) Name() string { return n.Text(nodeName) }

// Op returns the name of its op or function.
func (n Node) Op() string { return n.Text(nodeOp) }

// Int returns an integer attribute, or 0.
func (n Node) Int(name string) int64 {
	for entry := range n.Children(nodeAttr) {
		if entry.Text(entryKey) == name {
			return int64(entry.Child(entryValue).Number(attrInt))
		}
	}
	return 0
}

// CopyTo adds the node to a GraphDef, on another device unless that is empty.
func (n Node) CopyTo(graph *Message, device string) {
	graph.Child(graphNode, New().Raw(n.Data).Text(nodeDevice, device))
}

// AllNodes returns the nodes of a GraphDef and of its functions.
func AllNodes(graph View) iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for node := range graph.Children(graphNode) {
			if !yield(Node{node}) {
				return
			}
		}
		for _, function := range functions(graph) {
			for node := range function.Children(functionNode) {
				if !yield(Node{node}) {
					return
				}
			}
		}
	}
}

func functions(graph View) (all []View) {
	for library := range graph.Children(graphLibrary) {
		all = slices.AppendSeq(all, library.Children(libraryFunction))
	}
	return all
}

// FunctionNames returns the names of a GraphDef's functions, which its nodes may have as their op.
func FunctionNames(graph View) map[string]bool {
	const functionSignature, signatureName = 1, 1
	names := map[string]bool{}
	for _, function := range functions(graph) {
		names[function.Child(functionSignature).Text(signatureName)] = true
	}
	return names
}

// EditNodes copies a GraphDef, but has replace add what stands for each of its own nodes.
func EditNodes(graph View, replace func(into *Message, node Node)) *Message {
	return graph.Edit(graphNode, func(into *Message, node View) { replace(into, Node{node}) })
}

// DropAttrs copies a GraphDef without those attributes of its own nodes that drop picks.
func DropAttrs(graph View, drop func(op, name string, value []byte) bool) *Message {
	return EditNodes(graph, func(into *Message, node Node) {
		op := node.Op()
		into.Child(graphNode, node.Edit(nodeAttr, func(into *Message, entry View) {
			if !drop(op, entry.Text(entryKey), entry.Child(entryValue).Data) {
				into.Bytes(nodeAttr, entry.Data)
			}
		}))
	})
}
