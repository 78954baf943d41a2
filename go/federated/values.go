//go:build cgo

package federated

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffarray"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Value is a Tensor, Struct, Sequence or Placed, or a computation: a *TensorFlow, Lambda, Block,
// Reference, Call, Selection, Intrinsic or Data. A computation has values as its parts, so a Tensor
// in one is a literal.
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
	// Executors that are given tensors of one identity share one copy in the store. Most have none.
	identity plasma.ObjectID
}

// Value copies the tensor into a scalar or nested slices, as tf.Tensor's Value does.
func (t Tensor) Value() any { return tffarray.ToGo(t.Tensor) }

func newTensor(value any, dtype plasma.DType) (Tensor, error) {
	if tensor, ok := value.(Tensor); ok {
		value = tensor.Tensor
	}
	converted, err := tffarray.New(value, dtype)
	return Tensor{Tensor: converted}, err
}

func (t Tensor) String() string { return fmt.Sprint(t.Value()) }

func (t Tensor) tensorType() TensorType { return TensorType{DType: t.DType(), Shape: t.Shape()} }

func elementCount(shape []int64) int64 {
	count := int64(1)
	for _, size := range shape {
		count *= size
	}
	return count
}

// A Struct is a tuple, whose elements may have names. Executors drop them.
type Struct []Element

// An Element is a part of a Struct, or a local of a Block.
type Element struct {
	Name  string
	Value Value
}

func (s Struct) String() string {
	return formatStruct(s, func(element Element) (string, any) { return element.Name, element.Value })
}

// Get returns the element of that name, or nil.
func (s Struct) Get(name string) Value {
	for _, element := range s {
		if element.Name == name {
			return element.Value
		}
	}
	return nil
}

func (s Struct) convert(f func(i int, value Value) (Value, error)) (Struct, error) {
	return convert(s, func(i int, element Element) (Element, error) {
		value, err := f(i, element.Value)
		return Element{element.Name, value}, err
	})
}

func unnamed(values ...Value) Struct {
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

func (p Placed) check() error {
	switch {
	case p.Placement == AtServer && !p.AllEqual:
		return invalid("a value at the server must be all-equal")
	case p.AllEqual && len(p.Members) != 1:
		return invalid("an all-equal value has 1 member, not %d", len(p.Members))
	}
	return p.Placement.check()
}

// TypeOf returns the narrowest type of a value. That of a Placed with no MemberType has the type,
// among its members', to which all the others are assignable.
func TypeOf(value Value) (t Type, err error) {
	switch value := value.(type) {
	case Tensor:
		return value.tensorType(), nil
	case Struct:
		fields, err := convert(value, func(_ int, element Element) (Field, error) {
			t, err := TypeOf(element.Value)
			return Field{element.Name, t}, err
		})
		return StructType(fields), err
	case Sequence:
		if value.element != nil {
			t = SequenceType{value.element}
		}
	case Placed:
		member, err := value.memberType()
		return PlacedType{member, value.Placement, value.AllEqual}, err
	case *TensorFlow:
		if value == nil {
			return nil, errNilFunction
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
		return nil, invalid("the type of this %T is not known", value)
	}
	return t, nil
}

func (p Placed) memberType() (widest Type, err error) {
	if p.MemberType != nil {
		return p.MemberType, nil
	}
	types, err := convert(p.Members, func(_ int, member Value) (Type, error) { return TypeOf(member) })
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

// describe is for messages.
func describe(value Value) string {
	if t, err := TypeOf(value); err == nil {
		return "a value of type " + t.String()
	}
	return fmt.Sprintf("a %T", value)
}

// transform copies a value, with f's result for each part that is not a Struct or a Placed.
func transform(value Value, f func(Value) (Value, error)) (_ Value, err error) {
	part := func(_ int, part Value) (Value, error) { return transform(part, f) }
	switch value := value.(type) {
	case Struct:
		return value.convert(part)
	case Placed:
		value.Members, err = convert(value.Members, part)
		return value, err
	}
	return f(value)
}
