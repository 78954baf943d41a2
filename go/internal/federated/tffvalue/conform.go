package tffvalue

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
)

// NewValue converts a Go value to type t, or infers the type if t is nil. federated.NewValue lists the rules.
func NewValue(value any, t Type) (Value, error) { return conformer{casts: true}.value(value, t) }

// Restore checks an executor's result against type t, unless that is nil, and casts nothing. It puts back what
// executors drop: the names in structs, the types of elements and members, and the fact that members are all
// equal.
func Restore(value Value, t Type) (Value, error) { return conformer{}.value(value, t) }

// A conformer converts a value, and each of its parts, to a type.
type conformer struct {
	// casts is true for NewValue, which converts any Go value, and false for Restore, which only checks a Value.
	casts bool
	depth int
}

// Mismatch returns the error for a value that does not fit type t. The text of why is added to its end.
func Mismatch(value any, t Type, why string) error {
	given := "a Go " + GoTypeName(value)
	if known, ok := value.(Value); ok {
		given = Describe(known)
	}
	return invalid("cannot use %s as type %v%s", given, t, why)
}

func (c conformer) value(value any, t Type) (Value, error) {
	if c.depth++; c.depth > tffwire.MaxNesting {
		return nil, CheckLimits(c.depth, 0)
	}
	placed, isPlaced := t.(PlacedType)
	if isPlaced {
		return c.placed(value, placed)
	}
	switch value := value.(type) {
	case *TensorFlow, Lambda, Block, Reference, Call, Selection, Intrinsic, Data:
		if own, err := TypeOf(value.(Value)); err == nil && t != nil && !Assignable(t, own) {
			return nil, Mismatch(value, t, "")
		}
		return value.(Value), nil
	}
	switch t := t.(type) {
	case nil:
		return c.untyped(value)
	case TensorType:
		return c.tensor(value, t)
	case StructType:
		return c.structure(value, t)
	case SequenceType:
		return c.sequence(value, t)
	}
	return nil, Mismatch(value, t, "")
}

func (c conformer) untyped(value any) (Value, error) {
	if known, ok := value.(Value); ok {
		return known, nil
	}
	if _, isList := value.([]any); isList || reflect.ValueOf(value).Kind() == reflect.Map {
		if names, items, ok := split(value, nil); ok {
			return c.elements(items, func(i int) Field { return Field{Name: names[i]} })
		}
	}
	return newTensor(value, 0)
}

func (c conformer) tensor(value any, t TensorType) (Value, error) {
	tensor, isTensor := value.(Tensor)
	if _, isValue := value.(Value); isValue && !isTensor {
		return nil, Mismatch(value, t, "")
	}
	if c.casts {
		var err error
		if tensor, err = newTensor(value, t.DType); err != nil {
			return nil, Mismatch(value, t, ": "+err.Error())
		}
	}
	if !t.accepts(tensor.tensorType()) {
		return nil, Mismatch(tensor, t, "")
	}
	return tensor, nil
}

// split returns the parts of a Struct, a slice or a map. A map's parts come in the order of the fields of t.
func split(value any, t StructType) (names []string, items []any, ok bool) {
	if s, isStruct := value.(Struct); isStruct {
		for _, element := range s {
			names, items = append(names, element.Name), append(items, element.Value)
		}
		return names, items, true
	}
	switch v := reflect.ValueOf(value); {
	case isList(v):
		for _, item := range v.Seq2() {
			items = append(items, item.Interface())
		}
		return make([]string, len(items)), items, true
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		byName := map[string]any{}
		for key, item := range v.Seq2() {
			byName[key.String()] = item.Interface()
		}
		position := func(name string) int { index, _ := t.Index(name); return index }
		names = slices.Sorted(maps.Keys(byName))
		slices.SortStableFunc(names, func(a, b string) int { return position(a) - position(b) })
		for _, name := range names {
			items = append(items, byName[name])
		}
		return names, items, true
	}
	return nil, nil, false
}

func (c conformer) structure(value any, t StructType) (Value, error) {
	if parts, ok := flattenRagged(value, t); ok {
		value = parts
	}
	names, items, ok := split(value, t)
	if !ok {
		return nil, Mismatch(value, t, "")
	}
	if len(items) != len(t) {
		return nil, Mismatch(value, t, fmt.Sprintf(": %d elements given, %d required", len(items), len(t)))
	}
	for i, name := range names {
		if name != "" && name != t[i].Name {
			return nil, Mismatch(value, t, fmt.Sprintf(": element %d is named %q", i, name))
		}
	}
	return c.elements(items, func(i int) Field { return t[i] })
}

func (c conformer) elements(items []any, field func(i int) Field) (Struct, error) {
	return fallible.Map(items, func(i int, item any) (Element, error) {
		value, err := c.value(item, field(i).Type)
		if err != nil {
			err = fmt.Errorf("element %d: %w", i, err)
		}
		return Element{field(i).Name, value}, err
	})
}

// list converts each item of a Go slice to the type each. If value is not one, the error names the type whole.
func (c conformer) list(value any, whole, each Type) ([]Value, error) {
	_, isValue := value.(Value)
	_, items, ok := split(value, nil)
	if isValue || !ok || reflect.ValueOf(value).Kind() == reflect.Map {
		return nil, Mismatch(value, whole, "")
	}
	return fallible.Map(items, func(_ int, item any) (Value, error) { return c.value(item, each) })
}

func (c conformer) sequence(value any, t SequenceType) (Value, error) {
	sequence, ok := value.(Sequence)
	if !ok {
		elements, err := c.list(value, t, t.Element)
		if err != nil {
			return nil, err
		}
		return sequenceOf(t.Element, elements)
	}
	if sequence.parts.Element == nil {
		sequence.parts.Element = t.Element
	}
	if !Assignable(t.Element, sequence.parts.Element) {
		return nil, Mismatch(value, t, "")
	}
	return sequence, nil
}

func (c conformer) placed(value any, t PlacedType) (_ Value, err error) {
	var members any
	switch given, ok := value.(Placed); {
	case ok && (given.Placement != t.Placement || c.casts && t.AllEqual && !given.AllEqual):
		return nil, Mismatch(value, t, "")
	case ok && t.AllEqual && len(given.Members) > 0:
		members = given.Members[:1]
	case ok:
		members, t.AllEqual = given.Members, given.AllEqual
	case !c.casts:
		return nil, Mismatch(value, t, "")
	case t.AllEqual:
		members = []any{value}
	default:
		members = value
	}
	placed := Placed{Placement: t.Placement, AllEqual: t.AllEqual, MemberType: t.Member}
	if placed.Members, err = c.list(members, t, t.Member); err != nil {
		return nil, err
	}
	return placed, CheckPlaced(placed)
}
