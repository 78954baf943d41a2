//go:build cgo

package federated

import (
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfrun"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// gather makes a sequence of executors' results. The hint supplies their names, if it fits them.
func gather(hint Type, elements []Value) (Sequence, error) {
	conformAll := func() ([]Value, error) {
		return convert(elements, func(_ int, element Value) (Value, error) { return restore(element, hint) })
	}
	conformed, err := conformAll()
	if (err != nil || hint == nil) && len(elements) > 0 {
		if hint, err = TypeOf(elements[0]); err == nil {
			hint = shapeless(hint)
			conformed, err = conformAll()
		}
	}
	if err != nil {
		return Sequence{}, err
	}
	return sequenceOf(hint, conformed)
}

func shapeless(t Type) Type {
	switch t := t.(type) {
	case TensorType:
		return TensorType{DType: t.DType, UnknownRank: true}
	case StructType:
		fields := make(StructType, len(t))
		for i, field := range t {
			fields[i] = Field{field.Name, shapeless(field.Type)}
		}
		return fields
	}
	return t
}

// sequenceOf takes elements of the type. Each run of them with equal shapes becomes one table.
func sequenceOf(element Type, elements []Value) (Sequence, error) {
	leaves, err := leavesOf(element)
	if err != nil {
		return Sequence{}, err
	}
	runs := [][][]Tensor{nil}
	sameShape := func(a, b Tensor) bool { return slices.Equal(a.Shape(), b.Shape()) }
	for _, value := range elements {
		row := tensorsOf(value)
		if len(row) != len(leaves) {
			return Sequence{}, invalid("a sequence's elements must be made of tensors, not of computations")
		}
		if run := runs[len(runs)-1]; len(run) > 0 && !slices.EqualFunc(run[0], row, sameShape) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], row)
	}
	tables, err := convert(runs, func(_ int, rows [][]Tensor) ([]plasma.Tensor, error) {
		return convert(leaves, func(_ int, l leaf) (plasma.Tensor, error) { return stack(rows, l) })
	})
	if err != nil {
		return Sequence{}, err
	}
	graph, err := tfrun.DatasetGraph(tables, 0)
	return Dataset(element, graph), err
}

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
