package tffvalue

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/federated/datasetgraph"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// SequenceOfResults makes a sequence of values that executors returned. The element type is the hint if all of
// them fit it, and otherwise the first one's type with unknown shapes. It fails if they have no type in common.
func SequenceOfResults(hint Type, elements []Value) (Sequence, error) {
	conformAll := func() ([]Value, error) {
		return fallible.Map(elements, func(_ int, element Value) (Value, error) { return Restore(element, hint) })
	}
	conformed, err := conformAll()
	if (err != nil || hint == nil) && len(elements) > 0 {
		if hint, err = TypeOf(elements[0]); err == nil {
			hint = withoutShapes(hint)
			conformed, err = conformAll()
		}
	}
	if err != nil {
		return Sequence{}, err
	}
	return sequenceOf(hint, conformed)
}

func withoutShapes(t Type) Type {
	switch t := t.(type) {
	case TensorType:
		return TensorType{DType: t.DType, UnknownRank: true}
	case StructType:
		fields := make(StructType, len(t))
		for i, field := range t {
			fields[i] = Field{field.Name, withoutShapes(field.Type)}
		}
		return fields
	}
	return t
}

// sequenceOf makes a sequence of elements that already have the element type. Neighbouring elements with equal
// shapes are stacked into one table, which keeps the dataset's graph small.
func sequenceOf(element Type, elements []Value) (Sequence, error) {
	leaves, err := leavesOf(element)
	if err != nil {
		return Sequence{}, err
	}
	runs := [][][]Tensor{nil}
	sameShape := func(a, b Tensor) bool { return slices.Equal(a.Shape(), b.Shape()) }
	for _, value := range elements {
		row := TensorsOf(value)
		if len(row) != len(leaves) {
			return Sequence{}, invalid("a sequence's elements must be made of tensors, not of computations")
		}
		if run := runs[len(runs)-1]; len(run) > 0 && !slices.EqualFunc(run[0], row, sameShape) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], row)
	}
	tables, err := fallible.Map(runs, func(_ int, rows [][]Tensor) ([]plasma.Tensor, error) {
		return fallible.Map(leaves, func(_ int, l leaf) (plasma.Tensor, error) { return stack(rows, l) })
	})
	if err != nil {
		return Sequence{}, err
	}
	graph, err := datasetgraph.Serialize(tables, 0)
	return Dataset(element, graph), err
}

// stack joins one leaf's tensor from each row into a column.
func stack(rows [][]Tensor, l leaf) (plasma.Tensor, error) {
	shape := []int64{int64(len(rows))}
	if len(rows) > 0 {
		shape = append(shape, rows[0][l.position].Shape()...)
	} else {
		for _, size := range l.Shape {
			shape = append(shape, max(size, 0))
		}
	}
	var content []byte
	var texts []string
	for _, row := range rows {
		if l.DType != plasma.String {
			content = append(content, row[l.position].Bytes()...)
		} else if more, err := row[l.position].Strings(); err == nil {
			texts = append(texts, more...)
		}
	}
	if l.DType == plasma.String {
		return plasma.NewStringTensor(texts, shape...)
	}
	return plasma.TensorFromBytes(l.DType, content, shape...)
}
