//go:build cgo

package federated

import (
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Value is data or a computation. Data is a [Tensor], [Struct], [Sequence] or [Placed]. A computation is a
// *[TensorFlow], [Lambda], [Block], [Reference], [Call], [Selection], [Intrinsic] or [Data]. The parts of a
// computation are values too, and a Tensor among them is a literal.
type Value = tffvalue.Value

// A Tensor is an array, which [NewValue] makes. It embeds a plasma.Tensor, and adds these methods:
//
//	Value() any     // Copies the tensor into a scalar or nested slices, as tf.Tensor's Value does.
//	String() string // Prints what Value returns.
type Tensor = tffvalue.Tensor

// A Struct is a tuple whose elements may have names. Executors do not keep the names. It is an []Element, with
// these methods:
//
//	Get(name string) Value // Returns the first element with that name, or nil.
//	String() string        // Prints the elements, as in "<a=1,2>".
//	Ragged() (any, error)
//
// Ragged copies a ragged tensor, which is a struct <flat_values,nested_row_splits>, into nested slices. [NewValue]
// does the reverse. Ragged fails with tf.InvalidArgument if the struct is not a valid ragged tensor.
type Struct = tffvalue.Struct

// An Element is a part of a [Struct], or a local of a [Block]. Its fields are:
//
//	Name  string
//	Value Value
type Element = tffvalue.Element

// A Sequence is a dataset. [Dataset] and [Rows] make one, and so does [NewValue] from a slice. Its method is:
//
//	Elements(ctx context.Context) iter.Seq2[Value, error]
//
// Elements runs the dataset and yields each of its elements. If it yields an error, it then stops. The error is
// tf.InvalidArgument if the element type is unknown, tf.Internal if TensorFlow fails, or that of ctx.
type Sequence = tffvalue.Sequence

// Placed is a federated value. Its fields are:
//
//	Placement  Placement
//	AllEqual   bool    // Must be true at the server.
//	Members    []Value // One for each participant, or just one if AllEqual.
//	MemberType Type    // May be nil.
type Placed = tffvalue.Placed

// NewValue converts a Go value to type t.
//
//   - A tensor is made of numbers, bools or strings, of nested slices of them, of a *tf.Tensor, or of a
//     plasma.Tensor. Only the last is not copied. Numbers are cast to the dtype of t, and rounded if that
//     is floating-point or complex.
//   - A struct is made of a slice, or of a map with string keys. A ragged tensor is also made of nested slices.
//   - A sequence is made of a slice of its elements.
//   - A federated value is made of a slice of its members, or of its one member if t is all-equal.
//   - A [Value] is accepted wherever it fits, and gets the names that t has.
//
// If t is nil, the type is inferred: an int becomes an int32, and []any and maps become structs.
//
// NewValue fails with tf.InvalidArgument if the value does not fit t, or if a cast would change a number in any
// other way: by overflow, or by dropping an imaginary part or the fraction of what must be an integer.
func NewValue(value any, t Type) (Value, error) { return tffvalue.NewValue(value, t) }

// TypeOf returns the narrowest type of a value. For a [Placed] with no MemberType, it uses the type of the member
// to which all the others are assignable. It fails with tf.InvalidArgument if there is no such member, or if the
// value does not know its type, as a [Reference] does not.
func TypeOf(value Value) (Type, error) { return tffvalue.TypeOf(value) }

// Dataset returns the sequence of a dataset's serialized graph, which the op DatasetToGraphV2 writes. The element
// type may be nil. The graph is not checked until the sequence is read.
func Dataset(element Type, graph []byte) Sequence { return tffvalue.Dataset(element, graph) }

// Rows returns the sequence of the rows of some columns, which it does not copy. There must be one column for each
// tensor of the element type, in its order. If batch is 0, each element is one row. Otherwise each is batch rows,
// and the last may be fewer.
//
// Rows fails with tf.InvalidArgument if batch is negative, if the columns differ in their number of rows, or if
// they do not fit the element type.
func Rows(element Type, batch int64, columns ...plasma.Tensor) (Sequence, error) {
	return tffvalue.Rows(element, batch, columns...)
}

// Serialize converts a value to type t as [NewValue] does, and encodes it as a tensorflow_federated.v0.Value. It
// also returns t, or the value's own type if t is nil.
//
// It fails as NewValue and [TypeOf] do. It also fails with tf.InvalidArgument for a computation that contains a
// sequence or a federated value, and with tf.ResourceExhausted for a value that no message of 2 GiB can carry.
func Serialize(value any, t Type) ([]byte, Type, error) { return tffvalue.Serialize(value, t) }

// Deserialize decodes a tensorflow_federated.v0.Value, and returns it with its narrowest type. The value may share
// data's memory. The hint may be nil. Otherwise the value must be of that type, which supplies what workers leave
// out: the names in structs, and the types of elements and members.
//
// It fails with tf.InvalidArgument if data is malformed, is nested more than 256 deep, does not fit the hint, or
// has no known type. A value with over 4,194,304 parts is tf.ResourceExhausted, an unknown placement is
// tf.Unknown, and an unsupported kind of value, such as an XLA computation, is tf.Unimplemented.
func Deserialize(data []byte, hint Type) (Value, Type, error) {
	return tffvalue.Deserialize(data, hint)
}
