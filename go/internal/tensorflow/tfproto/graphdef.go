package tfproto

import (
	"iter"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are the field numbers of GraphDef, FunctionDefLibrary, NodeDef and a map's entry.
const (
	graphNode       = 1
	graphLibrary    = 2
	libraryFunction = 1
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

// ListAttr makes an AttrValue that lists the values, which must be of a type that EncodeAttr takes.
func ListAttr[V any](values []V) []byte {
	var joined []byte
	for _, value := range values {
		joined = append(joined, EncodeAttr(value)...)
	}
	return EncodeListAttr(joined)
}

// AddNode adds a node to a GraphDef, and returns its name.
func AddNode(graph *Message, name, op string, attrs Attrs, inputs ...string) string {
	graph.Bytes(graphNode, NewNode(name, op, attrs, inputs...).Data)
	return name
}

// NewNode returns a node that is in no graph.
func NewNode(name, op string, attrs Attrs, inputs ...string) Node {
	node := New().Text(nodeName, name).Text(nodeOp, op)
	for _, input := range inputs {
		node.Text(nodeInput, input)
	}
	for _, key := range slices.Sorted(maps.Keys(attrs)) {
		node.Child(nodeAttr, New().Text(entryKey, key).Bytes(entryValue, attrs[key]))
	}
	return Node{Read(node.Encode())}
}

// AddConst adds a constant to a GraphDef, and returns its name. Its elements are texts for a string tensor, and
// otherwise the bytes of content.
func AddConst(graph *Message, name string, dtype DataType, shape []int64, content []byte, texts []string) string {
	const tensorDType, tensorShape, tensorContent, tensorString = 1, 2, 4, 8
	tensor := New().
		Number(tensorDType, uint64(dtype)).
		Bytes(tensorShape, append(Shape{}, shape...).encode()).
		Bytes(tensorContent, content)
	for _, text := range texts {
		tensor.Bytes(tensorString, []byte(text))
	}
	attrs := Attrs{"dtype": EncodeAttr(dtype), "value": New().Child(attrTensor, tensor).Encode()}
	return AddNode(graph, name, "Const", attrs)
}

// A Node reads a NodeDef in place.
type Node struct{ View }

// Name returns the node's name.
func (n Node) Name() string { return n.Text(nodeName) }

// Op returns the name of its op or function.
func (n Node) Op() string { return n.Text(nodeOp) }

// Inputs returns the names of the tensors that the node reads, followed by its control inputs, which start with
// "^".
func (n Node) Inputs() (inputs []string) {
	for input := range n.Children(nodeInput) {
		inputs = append(inputs, string(input.Data))
	}
	return inputs
}

// Attr returns an AttrValue, which is empty if the node has none of that name.
func (n Node) Attr(name string) View {
	for entry := range n.Children(nodeAttr) {
		if entry.Text(entryKey) == name {
			return entry.Child(entryValue)
		}
	}
	return View{nil, n.decoder}
}

// Int returns an integer attribute, or 0.
func (n Node) Int(name string) int64 { return int64(n.Attr(name).Number(attrInt)) }

// DataTypes returns an attribute that is a list of dtypes.
func (n Node) DataTypes(name string) (dtypes []DataType) {
	for number := range n.Attr(name).Child(attrList).Numbers(attrType, protowire.VarintType) {
		dtypes = append(dtypes, DataType(number))
	}
	return dtypes
}

// Callees returns the functions that the node's attributes name. It skips attributes that are lists of functions.
func (n Node) Callees() (names []string) {
	for entry := range n.Children(nodeAttr) {
		if name := entry.Child(entryValue).Child(attrFunction).Text(attrFunctionName); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// CopyTo adds the node to a GraphDef. Unless device is empty, it replaces the node's own.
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
		for _, function := range Functions(graph) {
			for node := range function.Nodes() {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// EditNodes copies a GraphDef without its nodes, and calls replace for each so that it can add any in its place.
// The nodes of functions are copied as they are.
func EditNodes(graph View, replace func(into *Message, node Node)) *Message {
	return graph.Edit(graphNode, func(into *Message, node View) { replace(into, Node{node}) })
}

// DropAttrs copies a GraphDef without the attributes for which drop returns true. The nodes of functions are
// copied as they are.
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
