package executor

import (
	"sync/atomic"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

// A Node is a value inside an executor, and never changes. Nodes are reference-counted, because they stand for
// memory that Go's garbage collector cannot see.
//
// Tables, other nodes and operations own the references. An operation owns each node that it makes until it ends,
// so the code of a Layer never has to release one.
type Node struct {
	// Content is a structure, an inChild, or a type that only the node's Layer knows.
	Content any
	// Parts are the elements of a struct, or any other nodes that Content needs.
	Parts []*Node
	free  func()

	// depth and size measure the tree of parts, for tffvalue.CheckLimits.
	depth, size int
	references  atomic.Int64
}

// structure is the content of a node that is a struct. isResult says that a TensorFlow call returned it.
type structure struct{ isResult bool }

// inChild is the content of a node whose value is stored in a child executor.
type inChild struct {
	child Executor
	id    ValueID
	// function is the original value if that was a function, because a child cannot Compute a function.
	function tffvalue.Value
}

// NewNode returns a node with one reference, and retains its parts. Unless free is nil, it is called when the last
// reference is released.
func NewNode(content any, free func(), parts ...*Node) *Node {
	n := &Node{Content: content, Parts: RetainAll(parts), free: free, size: 1}
	for _, part := range parts {
		n.depth, n.size = max(n.depth, part.depth+1), n.size+part.size
	}
	return n.Retain()
}

// Retain adds a reference, and returns the node.
func (n *Node) Retain() *Node {
	n.references.Add(1)
	return n
}

// Release drops a reference. Dropping the last one frees the node and releases its parts.
func (n *Node) Release() {
	if n.references.Add(-1) > 0 {
		return
	}
	if n.free != nil {
		n.free()
	}
	ReleaseAll(n.Parts)
}

// RetainAll retains each node, and returns the slice.
func RetainAll(nodes []*Node) []*Node {
	for _, n := range nodes {
		n.Retain()
	}
	return nodes
}

// ReleaseAll releases each node.
func ReleaseAll(nodes []*Node) {
	for _, n := range nodes {
		n.Release()
	}
}

// IsStruct reports whether the node is a struct of its Parts. It is false for a struct that is stored in a child.
func (n *Node) IsStruct() bool {
	_, is := n.Content.(structure)
	return is
}

// FunctionType returns the declared type of a function that is stored in a child. For any other node, and for a
// function with no type, it returns the zero FunctionType.
func (n *Node) FunctionType() tffvalue.FunctionType {
	h, _ := n.Content.(inChild)
	t, _ := tffvalue.TypeOf(h.function)
	return tffvalue.As[tffvalue.FunctionType](t)
}

// ChildID returns the ID that a node's value has in a child. The node must be a result of CreateIn, MoveTo or
// CallIn.
func (n *Node) ChildID() ValueID { return n.Content.(inChild).id }
