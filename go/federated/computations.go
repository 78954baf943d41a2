//go:build cgo

package federated

import (
	"crypto/sha256"
	"sync"
)

// TensorFlow is a function that a graph computes.
type TensorFlow struct {
	// Type may be nil. Executors take from it only the element types of sequences that they return.
	Type Type
	// Graph is a serialized tensorflow.GraphDef.
	Graph []byte
	// InitOp, if set, runs first in every call, with the argument fed.
	InitOp string
	// SessionToken, if set, names a tensor that is fed a string which no other call gets.
	SessionToken string
	// Parameter is nil for a function that takes no argument.
	Parameter *Binding
	Result    Binding

	once   sync.Once
	digest [sha256.Size]byte
}

var errNilFunction = invalid("the TensorFlow function is nil")

func (f *TensorFlow) graphDigest() [sha256.Size]byte {
	f.once.Do(func() { f.digest = sha256.Sum256(f.Graph) })
	return f.digest
}

// A Binding says where a value is in a graph. If it names no tensor, it is a struct of Elements.
type Binding struct {
	// Tensor names a tensor, Dataset a sequence's variant, and DatasetGraph its serialized graph.
	Tensor, Dataset, DatasetGraph string
	Elements                      []Binding
}

func (b Binding) name() string { return b.Tensor + b.Dataset + b.DatasetGraph }

// A Lambda is a function that keeps the scope in which it stands.
type Lambda struct {
	// Type may be nil.
	Type Type
	// Parameter is empty for a function that takes no argument.
	Parameter string
	Result    Value
}

// A Block evaluates its locals in order. Each is in scope for those after it, and for the result.
type Block struct {
	Locals []Element
	Result Value
}

// A Reference names a parameter or a local.
type Reference string

// A Call calls a function. Its Argument is nil if the function takes none.
type Call struct{ Function, Argument Value }

// A Selection is an element of a struct.
type Selection struct {
	Source Value
	Index  int
}

// An Intrinsic is the URI of a built-in function, such as "federated_map".
type Intrinsic string

// Data is a value that a DataBackend finds, by its URI or its Content.
type Data struct {
	Type Type
	URI  string
	// Content is a serialized google.protobuf.Any.
	Content []byte
}
