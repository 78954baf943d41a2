//go:build cgo

package federated

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A Type is a TensorType, StructType, SequenceType, FunctionType or PlacedType.
type Type interface {
	// String returns TFF's notation, which ParseType reads.
	String() string
	accepts(source Type) bool
}

// Assignable reports whether every value of type source is one of type target.
func Assignable(target, source Type) bool { return target != nil && target.accepts(source) }

// Equivalent reports whether each type is assignable to the other.
func Equivalent(a, b Type) bool { return Assignable(a, b) && Assignable(b, a) }

// A TensorType is such as "int32" or "float32[?,3]".
type TensorType struct {
	DType plasma.DType
	// Shape has -1 for an unknown size. It is empty for a scalar, and with UnknownRank.
	Shape       []int64
	UnknownRank bool
}

func (t TensorType) String() string {
	name := t.DType.String()
	if t.DType == plasma.String {
		name = "str"
	}
	if t.UnknownRank {
		return name + "(shape=None)"
	}
	if len(t.Shape) == 0 {
		return name
	}
	sizes := make([]string, len(t.Shape))
	for i, size := range t.Shape {
		if sizes[i] = "?"; size >= 0 {
			sizes[i] = strconv.FormatInt(size, 10)
		}
	}
	return name + "[" + strings.Join(sizes, ",") + "]"
}

func (t TensorType) accepts(source Type) bool {
	s, ok := source.(TensorType)
	fits := func(want, size int64) bool { return want < 0 || want == size }
	return ok && t.DType == s.DType && (t.UnknownRank || !s.UnknownRank && slices.EqualFunc(t.Shape, s.Shape, fits))
}

// A StructType is such as "<a=int32,bool>".
type StructType []Field

// A Field is an element of a StructType. Its Name may be empty.
type Field struct {
	Name string
	Type Type
}

func (t StructType) String() string {
	return formatStruct(t, func(field Field) (string, any) { return field.Name, field.Type })
}

func formatStruct[E any](elements []E, split func(E) (string, any)) string {
	texts := make([]string, len(elements))
	for i, element := range elements {
		name, part := split(element)
		if name != "" {
			name += "="
		}
		texts[i] = name + fmt.Sprint(part)
	}
	return "<" + strings.Join(texts, ",") + ">"
}

func (t StructType) accepts(source Type) bool {
	s, ok := source.(StructType)
	return ok && slices.EqualFunc(t, s, func(want, field Field) bool {
		return (field.Name == "" || field.Name == want.Name) && Assignable(want.Type, field.Type)
	})
}

// Index returns the position of a named field, by which executors select.
func (t StructType) Index(name string) (int, error) {
	index := slices.IndexFunc(t, func(field Field) bool { return field.Name == name })
	if index < 0 || name == "" {
		return 0, tf.NotFound.Errorf("%v has no field %q", t, name)
	}
	return index, nil
}

// A SequenceType is such as "int64*".
type SequenceType struct{ Element Type }

func (t SequenceType) String() string { return fmt.Sprintf("%v*", t.Element) }

func (t SequenceType) accepts(source Type) bool {
	s, ok := source.(SequenceType)
	return ok && Assignable(t.Element, s.Element)
}

// A FunctionType is such as "(int32 -> bool)", or "( -> bool)" if Parameter is nil.
type FunctionType struct{ Parameter, Result Type }

func (t FunctionType) String() string {
	if t.Parameter == nil {
		return fmt.Sprintf("( -> %v)", t.Result)
	}
	return fmt.Sprintf("(%v -> %v)", t.Parameter, t.Result)
}

func (t FunctionType) accepts(source Type) bool {
	s, ok := source.(FunctionType)
	return ok && (t.Parameter == nil && s.Parameter == nil || Assignable(s.Parameter, t.Parameter)) && Assignable(t.Result, s.Result)
}

// A Placement is a group of participants.
type Placement string

// The placements, by their URIs.
const (
	AtServer  Placement = "server"
	AtClients Placement = "clients"
)

func (p Placement) check() error {
	if p != AtServer && p != AtClients {
		return tf.Unknown.Errorf("unknown placement %q: it must be %q or %q", p, AtServer, AtClients)
	}
	return nil
}

// A PlacedType is a federated type: "{int32}@CLIENTS", or if AllEqual such as "int32@SERVER".
type PlacedType struct {
	Member    Type
	Placement Placement
	AllEqual  bool
}

func (t PlacedType) String() string {
	format := "{%v}@%s"
	if t.AllEqual {
		format = "%v@%s"
	}
	return fmt.Sprintf(format, t.Member, strings.ToUpper(string(t.Placement)))
}

func (t PlacedType) accepts(source Type) bool {
	s, ok := source.(PlacedType)
	return ok && t.Placement == s.Placement && (s.AllEqual || !t.AllEqual) && Assignable(t.Member, s.Member)
}

// as returns the zero T for a type of another kind, or for none. It is for types that are hints.
func as[T Type](t Type) T {
	specific, _ := t.(T)
	return specific
}

// field returns nothing for a field that is not there.
func (t StructType) field(i int) Field {
	if i >= len(t) {
		return Field{}
	}
	return t[i]
}
