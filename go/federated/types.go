//go:build cgo

package federated

import "github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"

// A Type is a [TensorType], [StructType], [SequenceType], [FunctionType] or [PlacedType]. Each has a String method
// that returns TFF's notation, which [ParseType] reads.
type Type = tffvalue.Type

// A TensorType is the type of an array, such as "int32" or "float32[?,3]". Its fields are:
//
//	DType       plasma.DType
//	Shape       []int64 // -1 is an unknown size. Empty for a scalar, and with UnknownRank.
//	UnknownRank bool
type TensorType = tffvalue.TensorType

// A StructType is the type of a tuple, such as "<a=int32,bool>". It is a []Field, with this method:
//
//	Index(name string) (int, error)
//
// Index returns the position of the field with that name, which is what an executor's CreateSelection takes. It
// fails with tf.NotFound if there is no such field.
type StructType = tffvalue.StructType

// A Field is an element of a [StructType]. Its fields are:
//
//	Name string // May be empty.
//	Type Type
type Field = tffvalue.Field

// A SequenceType is the type of a dataset, such as "int64*". Its field is:
//
//	Element Type
type SequenceType = tffvalue.SequenceType

// A FunctionType is the type of a function, such as "(int32 -> bool)". Its fields are:
//
//	Parameter Type // Nil for a function that takes no argument, as in "( -> bool)".
//	Result    Type
type FunctionType = tffvalue.FunctionType

// A PlacedType is the type of a federated value, such as "{int32}@CLIENTS". Its fields are:
//
//	Member    Type
//	Placement Placement
//	AllEqual  bool // Every participant has the same member. The notation has no braces: "int32@SERVER".
type PlacedType = tffvalue.PlacedType

// A Placement is a string that names a group of participants.
type Placement = tffvalue.Placement

// These are the two placements. Their values are TFF's URIs for them, "server" and "clients".
const (
	AtServer  = tffvalue.AtServer
	AtClients = tffvalue.AtClients
)

// ParseType returns the type that text gives in TFF's notation, such as "(<w=float32[?,3]@SERVER,{int64*}@CLIENTS>
// -> bool)". Other text fails with tf.InvalidArgument, and the error says what was expected at which byte.
func ParseType(text string) (Type, error) { return tffvalue.ParseType(text) }

// Assignable reports whether every value of type source is also a value of type target. It is false if either is
// nil.
func Assignable(target, source Type) bool { return tffvalue.Assignable(target, source) }

// Equivalent reports whether each of the two types is assignable to the other.
func Equivalent(a, b Type) bool { return tffvalue.Equivalent(a, b) }
