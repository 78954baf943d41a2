//go:build cgo

package federated

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/federated/storetensor"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfrun"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Sequence is a dataset. Dataset and Rows make one, and NewValue does so of a slice.
type Sequence struct {
	element Type // Nil if it is unknown.
	// One scalar string with the serialized graph, or if sliced the columns, in the dataset's order.
	tensors []plasma.Tensor
	sliced  bool
	batch   int64
}

// Dataset returns the sequence of a graph that DatasetToGraphV2 wrote. The type may be nil.
func Dataset(element Type, graph []byte) Sequence {
	text, _ := plasma.NewStringTensor([]string{string(graph)}) // One string is a scalar.
	return Sequence{element: element, tensors: []plasma.Tensor{text}}
}

// Rows returns the sequence of the rows of some columns, which it does not copy. There is one for
// each tensor of the element type, in its order. Unless batch is 0, each element is up to that many rows.
func Rows(element Type, batch int64, columns ...plasma.Tensor) (Sequence, error) {
	leaves, err := leavesOf(element)
	if err != nil {
		return Sequence{}, err
	}
	if len(columns) != len(leaves) || batch < 0 {
		return Sequence{}, invalid("elements of type %v need %d columns and a batch of 0 or more, not %d and %d", element, len(leaves), len(columns), batch)
	}
	s := Sequence{element: element, sliced: true, batch: batch}
	for _, leaf := range leaves {
		column := columns[leaf.position]
		shape := column.Shape()
		if len(shape) == 0 || len(s.tensors) > 0 && shape[0] != s.tensors[0].Shape()[0] {
			return Sequence{}, invalid("column %d has shape %v, but all must have as many rows", leaf.position, shape)
		}
		switch {
		case batch == 0:
			shape = shape[1:]
		case shape[0]%batch == 0:
			shape[0] = batch
		case shape[0] > batch:
			shape[0] = -1
		}
		if given := (TensorType{DType: column.DType(), Shape: shape}); !leaf.accepts(given) {
			return Sequence{}, invalid("column %d gives elements of type %v, not %v", leaf.position, given, leaf)
		}
		s.tensors = append(s.tensors, column)
	}
	return s, nil
}

// A leaf is a tensor of a sequence's elements, and its place among them as they are declared.
type leaf struct {
	TensorType
	position int
}

// leavesOf returns the leaves in a dataset's order, which sorts named fields.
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

// tensorsOf returns a value's tensors, in order.
func tensorsOf(value Value) (tensors []Tensor) {
	_, _ = transform(value, func(part Value) (Value, error) {
		if tensor, ok := part.(Tensor); ok {
			tensors = append(tensors, tensor)
		}
		return part, nil
	})
	return tensors
}

// assemble gives the structure and names of t, a tensor or struct type, to the next of the tensors.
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

func (s Sequence) check() error {
	if len(s.tensors) == 0 {
		return invalid("the sequence was not made by Dataset, Rows or NewValue")
	}
	return nil
}

// copyIn returns tensors that the caller must close. The store may be nil.
func (s Sequence) copyIn(ctx context.Context, store *plasma.Client) (tfrun.Argument, error) {
	argument := tfrun.Argument{Sliced: s.sliced, Batch: s.batch}
	for _, tensor := range s.tensors {
		copied, err := storetensor.CopyIn(ctx, store, tensor, plasma.ObjectID{})
		if err != nil {
			tfrun.Close(argument.Tensors)
			return argument, err
		}
		argument.Tensors = append(argument.Tensors, copied)
	}
	return argument, s.check()
}

func (s Sequence) graph() ([]byte, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	if s.sliced {
		return tfrun.DatasetGraph([][]plasma.Tensor{s.tensors}, s.batch)
	}
	texts, err := s.tensors[0].Strings()
	if err != nil || len(texts) != 1 {
		return nil, invalid("a dataset's graph is one string, not %v", Tensor{Tensor: s.tensors[0]}.tensorType())
	}
	return tfrun.Portable([]byte(texts[0])), nil
}

// Elements runs the dataset, whose element type must be known. It stops after an error.
func (s Sequence) Elements(ctx context.Context) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		if err := s.each(ctx, func(element Value) bool { return yield(element, nil) }); err != nil {
			yield(nil, fmt.Errorf("iterate a sequence: %w", err))
		}
	}
}

func (s Sequence) each(ctx context.Context, yield func(Value) bool) error {
	leaves, err := leavesOf(s.element)
	if err != nil {
		return err
	}
	dtypes := make([]tfproto.DataType, len(leaves))
	for i, l := range leaves {
		dtypes[i] = tfproto.DataType(l.DType)
	}
	dataset, err := s.copyIn(ctx, nil)
	if err != nil {
		return err
	}
	defer tfrun.Close(dataset.Tensors)
	for fetched, err := range tfrun.Iterate(ctx, dataset, dtypes) {
		if err != nil {
			return err
		}
		declared := make([]plasma.Tensor, len(leaves))
		for i, l := range leaves {
			if declared[l.position], err = storetensor.CopyOut(fetched[i]); err != nil {
				return err
			}
		}
		if element, _ := assemble(s.element, declared); !yield(element) {
			break
		}
	}
	return nil
}
