//go:build cgo

package federated

import "sync/atomic"

// A node is a value inside an executor. Nodes never change, and are counted rather than collected,
// because they stand for memory that the collector cannot see.
//
// Tables, other nodes and operations hold the references. An operation holds each node that it
// makes until it ends, so that the code of a layer never releases one.
type node struct {
	// A structure, a held, or something that only its layer knows.
	content any
	// A structure's elements, or whatever else the content needs.
	parts []*node
	free  func()

	depth, size int // Of the tree of parts.
	references  atomic.Int64
}

type structure struct{ isResult bool }

// A held value is in an executor underneath.
type held struct {
	in Executor
	id ValueID
	// If it was made of a function, that function, which Compute would not give back.
	function Value
}

// newNode returns a node with one reference.
func newNode(content any, free func(), parts ...*node) *node {
	n := &node{content: content, parts: retainAll(parts), free: free, size: 1}
	for _, part := range parts {
		n.depth, n.size = max(n.depth, part.depth+1), n.size+part.size
	}
	return n.retain()
}

func (n *node) retain() *node {
	n.references.Add(1)
	return n
}

func (n *node) release() {
	if n.references.Add(-1) > 0 {
		return
	}
	if n.free != nil {
		n.free()
	}
	releaseAll(n.parts)
}

func retainAll(nodes []*node) []*node {
	for _, n := range nodes {
		n.retain()
	}
	return nodes
}

func releaseAll(nodes []*node) {
	for _, n := range nodes {
		n.release()
	}
}

func (n *node) isStruct() bool {
	_, is := n.content.(structure)
	return is
}

// functionType returns what the function that a node was made of declares, if anything.
func (n *node) functionType() FunctionType {
	h, _ := n.content.(held)
	t, _ := TypeOf(h.function)
	return as[FunctionType](t)
}
