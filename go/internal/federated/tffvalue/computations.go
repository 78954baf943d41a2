package tffvalue

import (
	"crypto/sha256"
	"sync"
)

// TensorFlow is a function that a graph computes.
type TensorFlow struct {
	// Type may be nil. Executors use it only to learn the element types of the sequences in the result.
	Type Type
	// Graph is a serialized tensorflow.GraphDef.
	Graph []byte
	// InitOp, if set, names an op that runs first in every call, with the argument already fed.
	InitOp string
	// SessionToken, if set, names a tensor that is fed a different random string in every call.
	SessionToken string
	// Parameter is nil for a function that takes no argument.
	Parameter *Binding
	Result    Binding

	once   sync.Once
	digest [sha256.Size]byte
}

// ErrNilFunction is returned for a nil *TensorFlow.
var ErrNilFunction = invalid("the TensorFlow function is nil")

// GraphDigest returns the SHA-256 of the function's graph. It is computed only once.
func GraphDigest(f *TensorFlow) [sha256.Size]byte {
	f.once.Do(func() { f.digest = sha256.Sum256(f.Graph) })
	return f.digest
}

// A Binding says which tensors of a graph stand for a value. At most one of its three names is set. If none is,
// the value is a struct, and Elements binds its elements.
type Binding struct {
	// Tensor names a plain tensor. For a sequence, Dataset names the variant tensor of its dataset, or
	// DatasetGraph names a string tensor with the dataset's serialized graph.
	Tensor, Dataset, DatasetGraph string
	Elements                      []Binding
}

// BoundName returns the name of the tensor that b binds, or "" if b is a struct.
func BoundName(b Binding) string { return b.Tensor + b.Dataset + b.DatasetGraph }

// A Lambda is a function. Its Result may refer to its parameter, and to any name in scope where it is defined.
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
