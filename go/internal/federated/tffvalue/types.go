package tffvalue

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Type is a TensorType, StructType, SequenceType, FunctionType or PlacedType.
type Type interface {
	// String returns TFF's notation, which ParseType reads.
	String() string
	accepts(source Type) bool
}

// Assignable reports whether every value of type source is also a value of type target.
func Assignable(target, source Type) bool { return target != nil && target.accepts(source) }

// Equivalent reports whether each type is assignable to the other.
func Equivalent(a, b Type) bool { return Assignable(a, b) && Assignable(b, a) }

// A TensorType is the type of an array, such as "int32" or "float32[?,3]".
type TensorType struct {
	DType plasma.DType
	// Shape has -1 for an unknown size. It is empty for a scalar, and when the rank is unknown.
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

// A StructType is the type of a tuple, such as "<a=int32,bool>".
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

// Index returns the position of the field with this name, which is what Executor.CreateSelection takes. It fails
// with NotFound if there is no such field.
func (t StructType) Index(name string) (int, error) {
	index := slices.IndexFunc(t, func(field Field) bool { return field.Name == name })
	if index < 0 || name == "" {
		return 0, tfcode.NotFound.Errorf("%v has no field %q", t, name)
	}
	return index, nil
}

// A SequenceType is the type of a dataset, such as "int64*".
type SequenceType struct{ Element Type }

func (t SequenceType) String() string { return fmt.Sprintf("%v*", t.Element) }

func (t SequenceType) accepts(source Type) bool {
	s, ok := source.(SequenceType)
	return ok && Assignable(t.Element, s.Element)
}

// A FunctionType is the type of a function, such as "(int32 -> bool)". With a nil Parameter it is "( -> bool)".
type FunctionType struct{ Parameter, Result Type }

func (t FunctionType) String() string {
	if t.Parameter == nil {
		return fmt.Sprintf("( -> %v)", t.Result)
	}
	return fmt.Sprintf("(%v -> %v)", t.Parameter, t.Result)
}

func (t FunctionType) accepts(source Type) bool {
	s, ok := source.(FunctionType)
	parametersFit := t.Parameter == nil && s.Parameter == nil || Assignable(s.Parameter, t.Parameter)
	return ok && parametersFit && Assignable(t.Result, s.Result)
}

// A Placement is a group of participants.
type Placement string

// These are the two placements. Each value is the URI that TFF gives it.
const (
	AtServer  Placement = "server"
	AtClients Placement = "clients"
)

// CheckPlacement fails unless p is AtServer or AtClients. The code is Unknown, as it is in TFF's worker.
func CheckPlacement(p Placement) error {
	if p != AtServer && p != AtClients {
		return tfcode.Unknown.Errorf("unknown placement %q: it must be %q or %q", p, AtServer, AtClients)
	}
	return nil
}

// A PlacedType is the type of a federated value, such as "{int32}@CLIENTS". With AllEqual it has no braces, as in
// "int32@SERVER".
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

// As returns t if it is a T, and otherwise the zero T. It suits types that a client may have left out.
func As[T Type](t Type) T {
	specific, _ := t.(T)
	return specific
}

// FieldAt returns field i of t, or the zero Field if t has too few.
func FieldAt(t StructType, i int) Field {
	if i >= len(t) {
		return Field{}
	}
	return t[i]
}
