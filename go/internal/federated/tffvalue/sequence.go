package tffvalue

import (
	"context"
	"fmt"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/federated/datasetgraph"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Sequence is a dataset. Dataset and Rows make one, and so does NewValue from a slice.
type Sequence struct{ parts SequenceParts }

// SequenceParts is the content of a Sequence, which the public API hides.
type SequenceParts struct {
	// Element is nil if the type of the elements is unknown.
	Element Type
	// Tensors is one scalar string with the dataset's serialized graph. If Sliced, it is instead the columns whose
	// rows are the elements, in the order that leavesOf gives.
	Tensors []plasma.Tensor
	Sliced  bool
	// Batch is the most rows in each element of a sliced sequence, or 0 if each element is a single row.
	Batch int64
}

// PartsOf returns the content of a sequence.
func PartsOf(s Sequence) SequenceParts { return s.parts }

// Sequence returns the sequence that has this content.
func (p SequenceParts) Sequence() Sequence { return Sequence{p} }

// Check fails for the content of the zero Sequence.
func (p SequenceParts) Check() error {
	if len(p.Tensors) == 0 {
		return invalid("the sequence was not made by Dataset, Rows or NewValue")
	}
	return nil
}

// Dataset returns the sequence of a graph that the op DatasetToGraphV2 wrote. The element type may be nil.
func Dataset(element Type, graph []byte) Sequence {
	// This cannot fail, because one string always makes a scalar.
	text, _ := plasma.NewStringTensor([]string{string(graph)})
	return Sequence{SequenceParts{Element: element, Tensors: []plasma.Tensor{text}}}
}

// Rows returns the sequence of the rows of some columns, in batches unless batch is 0. It does not copy the
// columns. It fails unless they match the tensors of the element type, in order, and have equally many rows.
func Rows(element Type, batch int64, columns ...plasma.Tensor) (Sequence, error) {
	leaves, err := leavesOf(element)
	if err != nil {
		return Sequence{}, err
	}
	if len(columns) != len(leaves) || batch < 0 {
		return Sequence{}, invalid("elements of type %v need %d columns and a batch of 0 or more, not %d and %d",
			element, len(leaves), len(columns), batch)
	}
	s := Sequence{SequenceParts{Element: element, Sliced: true, Batch: batch}}
	for _, leaf := range leaves {
		column := columns[leaf.position]
		shape := column.Shape()
		if len(shape) == 0 || len(s.parts.Tensors) > 0 && shape[0] != s.parts.Tensors[0].Shape()[0] {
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
		s.parts.Tensors = append(s.parts.Tensors, column)
	}
	return s, nil
}

// graph returns the serialized graph of the sequence's dataset.
func (s Sequence) graph() ([]byte, error) {
	if err := s.parts.Check(); err != nil {
		return nil, err
	}
	if s.parts.Sliced {
		return datasetgraph.Serialize([][]plasma.Tensor{s.parts.Tensors}, s.parts.Batch)
	}
	graph := s.parts.Tensors[0]
	texts, err := graph.Strings()
	if err != nil || len(texts) != 1 {
		return nil, invalid("a dataset's graph is one string, not %v", Tensor{Tensor: graph}.tensorType())
	}
	return installedRuntime.Portable([]byte(texts[0])), nil
}

// Elements runs the dataset and yields each of its elements. If it yields an error, it then stops. The error is
// InvalidArgument if the element type is unknown, Internal if TensorFlow fails, or that of ctx.
func (s Sequence) Elements(ctx context.Context) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		if err := s.each(ctx, func(element Value) bool { return yield(element, nil) }); err != nil {
			yield(nil, fmt.Errorf("iterate a sequence: %w", err))
		}
	}
}

func (s Sequence) each(ctx context.Context, yield func(Value) bool) error {
	leaves, err := leavesOf(s.parts.Element)
	if err != nil {
		return err
	}
	dtypes := make([]plasma.DType, len(leaves))
	for i, l := range leaves {
		dtypes[i] = l.DType
	}
	for tensors, err := range installedRuntime.ReadSequence(ctx, s.parts, dtypes) {
		if err != nil {
			return err
		}
		declared := make([]plasma.Tensor, len(leaves))
		for i, l := range leaves {
			declared[l.position] = tensors[i]
		}
		if element, _ := assemble(s.parts.Element, declared); !yield(element) {
			break
		}
	}
	return nil
}
