package tffvalue

import (
	"cmp"
	"slices"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// A leaf is one tensor of a sequence's element type. Its position counts the tensors in their declared order.
type leaf struct {
	TensorType
	position int
}

// leavesOf returns the tensors of an element type in the order in which a dataset yields them. That order sorts
// the fields of a struct by name, if all of them have names.
func leavesOf(element Type) ([]leaf, error) {
	count, valid := 0, true
	var walk func(Type) []leaf
	walk = func(t Type) []leaf {
		if tensor, ok := t.(TensorType); ok {
			count++
			return []leaf{{tensor, count - 1}}
		}
		type group struct {
			name   string
			leaves []leaf
		}
		fields, ok := t.(StructType)
		valid = valid && ok
		var groups []group
		for _, field := range fields {
			groups = append(groups, group{field.Name, walk(field.Type)})
		}
		if !slices.ContainsFunc(groups, func(g group) bool { return g.name == "" }) {
			slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.name, b.name) })
		}
		var leaves []leaf
		for _, g := range groups {
			leaves = append(leaves, g.leaves...)
		}
		return leaves
	}
	leaves := walk(element)
	if !valid || len(leaves) == 0 {
		return nil, invalid("a sequence's elements must be one or more tensors of a known type, not %v", element)
	}
	return leaves, nil
}

// assemble makes a value of type t, which has only tensors and structs, from the first of the tensors. It also
// returns the tensors that are left.
func assemble(t Type, tensors []plasma.Tensor) (value Value, rest []plasma.Tensor) {
	fields, ok := t.(StructType)
	if !ok {
		return Tensor{Tensor: tensors[0]}, tensors[1:]
	}
	s := make(Struct, len(fields))
	for i, field := range fields {
		s[i].Name = field.Name
		s[i].Value, tensors = assemble(field.Type, tensors)
	}
	return s, tensors
}

// FromTensors makes a value of type t from its tensors, in order, with no copy. For a sequence they are the
// columns, as for Rows. For any other type batch must be 0, and only the number of tensors is checked.
func FromTensors(t Type, batch int64, tensors []plasma.Tensor) (Value, error) {
	if sequence, ok := t.(SequenceType); ok {
		return Rows(sequence.Element, batch, tensors...)
	}
	if leaves, err := leavesOf(t); err != nil || len(leaves) != len(tensors) || batch != 0 {
		return nil, invalid("cannot make a value of type %v of %d tensors and a batch of %d", t, len(tensors), batch)
	}
	value, _ := assemble(t, tensors)
	return value, nil
}
