//go:build cgo

package federated

import "github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"

// TensorFlow is a function that a graph computes. A pointer to it is a [Value]. Its fields are:
//
//	Type         Type     // May be nil. Executors use it only for the element types of sequences in the result.
//	Graph        []byte   // A serialized tensorflow.GraphDef.
//	InitOp       string   // If set, names an op that runs first in every call, with the argument already fed.
//	SessionToken string   // If set, names a tensor that is fed a different random string in every call.
//	Parameter    *Binding // Nil for a function that takes no argument.
//	Result       Binding
type TensorFlow = tffvalue.TensorFlow

// A Binding says which tensors of a graph stand for a value. Set only one of its fields:
//
//	Tensor       string    // Names a plain tensor.
//	Dataset      string    // Names the variant tensor of a sequence's dataset.
//	DatasetGraph string    // Names a string tensor with the serialized graph of a sequence's dataset.
//	Elements     []Binding // Binds the elements of a struct. The zero Binding is the empty struct.
type Binding = tffvalue.Binding

// A Lambda is a function. Its result may refer to its parameter, and to any name in scope where it is defined. Its
// fields are:
//
//	Type      Type   // May be nil.
//	Parameter string // Empty for a function that takes no argument.
//	Result    Value
type Lambda = tffvalue.Lambda

// A Block evaluates its locals in order, and then its result. Each local is in scope for all that follows it. Its
// fields are:
//
//	Locals []Element
//	Result Value
type Block = tffvalue.Block

// A Reference is a string that names a parameter or a local.
type Reference = tffvalue.Reference

// A Call calls a function. Its fields are:
//
//	Function Value
//	Argument Value // Nil if the function takes none.
type Call = tffvalue.Call

// A Selection is an element of a struct. Its fields are:
//
//	Source Value
//	Index  int
type Selection = tffvalue.Selection

// An Intrinsic is a string with the URI of a built-in function, such as "federated_map".
type Intrinsic = tffvalue.Intrinsic

// Data stands for a value that a [DataBackend] finds, by its URI or its content. Its fields are:
//
//	Type    Type
//	URI     string
//	Content []byte // A serialized google.protobuf.Any.
type Data = tffvalue.Data

// ParseComputation decodes a tensorflow_federated.v0.Computation, such as TFF's compiler writes, for use with
// [Invoke]. The result may share data's memory. It fails as [Deserialize] does, except that its type need not be
// known.
func ParseComputation(data []byte) (Value, error) { return tffvalue.ParseComputation(data) }
