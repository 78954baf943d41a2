package tffvalue

import (
	"fmt"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffarray"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Value is data or a computation. Data is a Tensor, Struct, Sequence or Placed. A computation is a *TensorFlow,
// Lambda, Block, Reference, Call, Selection, Intrinsic or Data. The parts of a computation are values too, and a
// Tensor among them is a literal.
type Value interface{ isValue() }

func (Tensor) isValue()      {}
func (Struct) isValue()      {}
func (Sequence) isValue()    {}
func (Placed) isValue()      {}
func (*TensorFlow) isValue() {}
func (Lambda) isValue()      {}
func (Block) isValue()       {}
func (Reference) isValue()   {}
func (Call) isValue()        {}
func (Selection) isValue()   {}
func (Intrinsic) isValue()   {}
func (Data) isValue()        {}

// A Tensor is an array. NewValue makes one.
type Tensor struct {
	plasma.Tensor
	// identity is zero unless WithIdentity has set it.
	identity plasma.ObjectID
}

// Value copies the tensor into a scalar or nested slices, as tf.Tensor's Value does.
func (t Tensor) Value() any { return tffarray.ToGo(t.Tensor) }

// WithIdentity returns the tensor with a new identity, which its copies keep. Executors that are given tensors of
// the same identity share one object in the store.
func WithIdentity(t Tensor) Tensor {
	t.identity = plasma.NewObjectID()
	return t
}

// IdentityOf returns the identity that WithIdentity gave a tensor, or else the zero ID.
func IdentityOf(t Tensor) plasma.ObjectID { return t.identity }

func newTensor(value any, dtype plasma.DType) (Tensor, error) {
	if tensor, ok := value.(Tensor); ok {
		value = tensor.Tensor
	} else if copied, isTensor, err := installedRuntime.CopyTensor(value); err != nil {
		return Tensor{}, err
	} else if isTensor {
		value = copied
	}
	converted, err := tffarray.New(value, dtype)
	return Tensor{Tensor: converted}, err
}

func (t Tensor) String() string { return fmt.Sprint(t.Value()) }

func (t Tensor) tensorType() TensorType { return TensorType{DType: t.DType(), Shape: t.Shape()} }

// A Struct is a tuple whose elements may have names. Executors do not keep the names.
type Struct []Element

// An Element is a part of a Struct, or a local of a Block.
type Element struct {
	Name  string
	Value Value
}

func (s Struct) String() string {
	return formatStruct(s, func(element Element) (string, any) { return element.Name, element.Value })
}

// Get returns the first element with this name, or nil if there is none.
func (s Struct) Get(name string) Value {
	for _, element := range s {
		if element.Name == name {
			return element.Value
		}
	}
	return nil
}

func (s Struct) mapValues(f func(i int, value Value) (Value, error)) (Struct, error) {
	return fallible.Map(s, func(i int, element Element) (Element, error) {
		value, err := f(i, element.Value)
		return Element{element.Name, value}, err
	})
}

// Unnamed returns a struct of these values, with no names.
func Unnamed(values ...Value) Struct {
	s := make(Struct, len(values))
	for i, value := range values {
		s[i].Value = value
	}
	return s
}

// Placed is a federated value. It has a member for each participant, or just one if AllEqual.
type Placed struct {
	Placement Placement
	AllEqual  bool
	Members   []Value
	// MemberType may be nil.
	MemberType Type
}

// CheckPlaced fails if the placement is unknown, or does not fit the number of members.
func CheckPlaced(p Placed) error {
	switch {
	case p.Placement == AtServer && !p.AllEqual:
		return invalid("a value at the server must be all-equal")
	case p.AllEqual && len(p.Members) != 1:
		return invalid("an all-equal value has 1 member, not %d", len(p.Members))
	}
	return CheckPlacement(p.Placement)
}

// TypeOf returns the narrowest type of a value. It fails if the value does not know its type.
func TypeOf(value Value) (t Type, err error) {
	switch value := value.(type) {
	case Tensor:
		return value.tensorType(), nil
	case Struct:
		fields, err := fallible.Map(value, func(_ int, element Element) (Field, error) {
			t, err := TypeOf(element.Value)
			return Field{element.Name, t}, err
		})
		return StructType(fields), err
	case Sequence:
		if value.parts.Element != nil {
			t = SequenceType{value.parts.Element}
		}
	case Placed:
		member, err := value.memberType()
		return PlacedType{member, value.Placement, value.AllEqual}, err
	case *TensorFlow:
		if value == nil {
			return nil, ErrNilFunction
		}
		t = value.Type
	case Lambda:
		t = value.Type
	case Block:
		return TypeOf(value.Result)
	case Data:
		t = value.Type
	}
	if t == nil {
		return nil, invalid("the type of this %s is not known", GoTypeName(value))
	}
	return t, nil
}

// memberType returns the declared type of the members. If there is none, it returns the type of the member to
// which all the others are assignable.
func (p Placed) memberType() (widest Type, err error) {
	if p.MemberType != nil {
		return p.MemberType, nil
	}
	types, err := fallible.Map(p.Members, func(_ int, member Value) (Type, error) { return TypeOf(member) })
	if err != nil {
		return nil, err
	}
	if len(types) == 0 {
		return nil, invalid("the type of a federated value with no members is not known")
	}
	for _, t := range types {
		if widest == nil || Assignable(t, widest) {
			widest = t
		}
	}
	for _, t := range types {
		if !Assignable(widest, t) {
			return nil, invalid("a federated value has members of types %v and %v", widest, t)
		}
	}
	return widest, nil
}

// Describe returns a phrase for an error message, such as "a value of type int32".
func Describe(value Value) string {
	if t, err := TypeOf(value); err == nil {
		return "a value of type " + t.String()
	}
	return "a " + GoTypeName(value)
}

// MapLeaves copies a value, and replaces each part that is not a Struct or a Placed with f's result for it. It
// stops at f's first error.
func MapLeaves(value Value, f func(Value) (Value, error)) (_ Value, err error) {
	part := func(_ int, part Value) (Value, error) { return MapLeaves(part, f) }
	switch value := value.(type) {
	case Struct:
		return value.mapValues(part)
	case Placed:
		value.Members, err = fallible.Map(value.Members, part)
		return value, err
	}
	return f(value)
}

// GoTypeName returns the Go type of a value for an error message. Users know this package's types as those of
// package federated, so it calls them that.
func GoTypeName(value any) string {
	return strings.ReplaceAll(fmt.Sprintf("%T", value), "tffvalue.", "federated.")
}

// TensorsOf returns the tensors in a value, in order. It does not look inside sequences or computations.
func TensorsOf(value Value) (tensors []Tensor) {
	_, _ = MapLeaves(value, func(part Value) (Value, error) {
		if tensor, ok := part.(Tensor); ok {
			tensors = append(tensors, tensor)
		}
		return part, nil
	})
	return tensors
}
