package plasma

import (
	"bytes"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
)

// An Element is what a staging area or a barrier hands over.
type Element struct {
	// Tensors are in the order of the components that the reader declared, or else in the store's.
	// They are read-only, and dangle after Release. A barrier's have a row for each key.
	Tensors []Tensor
	// Names has each tensor's, which may be empty.
	Names []string
	// Indices and Keys are a barrier's.
	Indices []int64
	Keys    []string

	chunks []*Object
}

// Release gives the element's memory back to the store. Further calls do nothing.
func (e *Element) Release() {
	for _, chunk := range e.chunks {
		chunk.Release()
	}
}

func (q queue) assemble(l *link.Link, taken queues.Taken) (_ *Element, err error) {
	e := &Element{Indices: taken.Indices, Keys: taken.Keys}
	for _, ref := range taken.Chunks {
		l.Ref()
		e.chunks = append(e.chunks, &Object{ref: ref, link: l})
	}
	defer func() {
		if err != nil || !taken.Lent {
			e.Release()
		}
	}()
	stored := make([][]Tensor, len(e.chunks))
	for i, chunk := range e.chunks {
		if stored[i], err = chunk.Tensors(); err != nil {
			return nil, err
		}
	}
	e.Tensors, e.Names = make([]Tensor, len(taken.Components)), make([]string, len(taken.Components))
	for i, component := range taken.Components {
		var t Tensor
		switch {
		case q.spec.Kind == queues.Area:
			if t = stored[0][i]; !taken.Lent {
				t.bytes, t.owner = bytes.Clone(t.bytes), nil
			}
		case taken.Lent && len(taken.Runs[i]) == 1:
			t = stored[taken.Runs[i][0].Chunk][0]
		default:
			if t, err = gather(component, len(taken.Keys), taken.Runs[i], stored); err != nil {
				return nil, err
			}
		}
		position := i
		if len(q.order) > 0 {
			position = q.order[i]
		}
		e.Tensors[position], e.Names[position] = t, component.Name
	}
	return e, nil
}

// gather copies a barrier's rows of one component into one tensor.
func gather(component queues.Component, rows int, runs []queues.Run, stored [][]Tensor) (Tensor, error) {
	shape := slices.Concat([]int64{int64(rows)}, component.Shape)
	rowSize, err := layout.ByteSize(component.DType, component.Shape)
	if err != nil {
		return Tensor{}, err
	}
	if component.DType != layout.String {
		joined := make([]byte, 0, rowSize*int64(rows))
		for _, run := range runs {
			joined = append(joined, stored[run.Chunk][0].bytes[rowSize*int64(run.First):][:rowSize*int64(run.Count)]...)
		}
		return TensorFromBytes(DType(component.DType), joined, shape...)
	}
	var joined []string
	decoded := make([][]string, len(stored))
	for _, run := range runs {
		if decoded[run.Chunk] == nil {
			if decoded[run.Chunk], err = stored[run.Chunk][0].Strings(); err != nil {
				return Tensor{}, err
			}
		}
		joined = append(joined, decoded[run.Chunk][rowSize/8*int64(run.First):][:rowSize/8*int64(run.Count)]...)
	}
	return NewStringTensor(joined, shape...)
}
