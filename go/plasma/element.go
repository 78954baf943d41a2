package plasma

import (
	"bytes"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/link"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// An Element is what a read from a staging area or a barrier returns, and what a service hands over.
// Call Release when done with it.
type Element struct {
	// Tensors are in the order of the components that the reader declared. If it declared none, they are
	// sorted by name. They are read-only, and must not be used after Release. Those from a barrier have a row
	// for each key. To find one by its name, call Tensor.
	Tensors []Tensor
	// Names has the name of each tensor. The name is empty if the element is a plain list, a key if it is a
	// dict, and a path such as $[0]["ids"] if it is nested.
	Names []string
	// Only a barrier sets Indices and Keys. Indices numbers the keys in the order in which they first
	// arrived.
	Indices []int64
	Keys    []string

	chunks []*Object // The objects in which the tensors lie.
	// A server's batch has these in place of Tensors.
	calls                      [][]Tensor
	incarnation                uint64
	epoch, batch, version, key int64 // See wire.Taken.
}

// Tensor returns the tensor with this name, which is a key of the element's dict or a field of its namedtuple. For a
// tensor that lies deeper, or in a tuple, Path gives the name. Tensor fails with ErrNotFound, and lists the element's
// names, if none matches. It fails with ErrInvalid if several tensors have the name.
func (e *Element) Tensor(name string) (Tensor, error) {
	index := slices.Index(e.Names, name)
	if index < 0 {
		wanted := plainPath(name)
		for i, own := range e.Names {
			if own == "" && wanted == Path(i) || own != "" && wanted == plainPath(own) {
				return e.Tensors[i], nil
			}
		}
		return Tensor{}, wire.Errorf(wire.NotFound, "the element has no tensor %q, only %q", name, e.Names)
	}
	if slices.Contains(e.Names[index+1:], name) {
		return Tensor{}, wire.Errorf(wire.InvalidArgument, "several of the element's tensors have the name %q", name)
	}
	return e.Tensors[index], nil
}

// Release gives the element's memory back to the store. Further calls do nothing, and neither does one on nil.
func (e *Element) Release() {
	if e == nil {
		return
	}
	for _, chunk := range e.chunks {
		chunk.Release()
	}
}

// assemble turns the reply to a take into an Element. If the store has not lent the memory, it copies the
// tensors and releases the memory at once.
func (q queue) assemble(l *link.Link, taken wire.Taken) (_ *Element, err error) {
	e := &Element{Indices: taken.Indices, Keys: taken.Keys, incarnation: taken.Incarnation}
	e.epoch, e.batch, e.version, e.key = taken.Epoch, taken.Batch, taken.Version, taken.Key
	for _, ref := range taken.Chunks {
		l.Ref()
		e.chunks = append(e.chunks, &Object{ref: ref, link: l})
	}
	defer func() {
		if err != nil { // The caller undoes the take, which ends the holds, so only the references are left.
			for range e.chunks {
				l.Unref()
			}
		} else if !taken.Lent && !q.serving {
			e.Release()
		}
	}()
	stored := make([][]Tensor, len(e.chunks))
	for i, chunk := range e.chunks {
		if stored[i], err = chunk.Tensors(); err != nil {
			return nil, err
		}
	}
	if q.serving {
		return e, e.splitByCall(taken, stored)
	}
	e.Tensors, e.Names = make([]Tensor, len(taken.Components)), make([]string, len(taken.Components))
	for i, component := range taken.Components {
		var t Tensor
		switch {
		case len(taken.Runs) == 0:
			if len(taken.Positions) > 0 {
				t = stored[i][taken.Positions[i]]
			} else {
				t = stored[0][i]
			}
			if !taken.Lent {
				t.bytes, t.owner = bytes.Clone(t.bytes), nil
			}
		case taken.Lent && len(taken.Runs[i]) == 1:
			t = componentOf(stored[taken.Runs[i][0].Chunk], i)
		default:
			if t, err = gather(component, i, taken.Runs[i], stored); err != nil {
				return nil, err
			}
		}
		position := q.callersIndex(i)
		e.Tensors[position], e.Names[position] = t, component.Name
	}
	copy(e.Names, q.ownNames)
	return e, nil
}

// callersIndex returns where the caller has declared the store's component i.
func (q queue) callersIndex(i int) int {
	if len(q.order) > 0 {
		return q.order[i]
	}
	return i
}

// componentOf picks from a chunk's tensors. A barrier's chunk has only the component that was inserted.
func componentOf(chunk []Tensor, index int) Tensor { return chunk[min(index, len(chunk)-1)] }

// gather copies some rows of the component at index into one tensor.
func gather(component wire.Component, index int, runs []wire.Run, stored [][]Tensor) (Tensor, error) {
	var rows int64
	for _, run := range runs {
		rows += int64(run.Count)
	}
	shape := slices.Concat([]int64{rows}, component.Shape)
	rowSize, err := layout.ByteSize(component.DType, component.Shape)
	if err != nil {
		return Tensor{}, err
	}
	if component.DType != wire.String {
		joined := make([]byte, 0, rowSize*rows)
		for _, run := range runs {
			all := componentOf(stored[run.Chunk], index)
			if err := all.checkAlive(); err != nil {
				return Tensor{}, err
			}
			joined = append(joined, all.bytes[rowSize*int64(run.First):][:rowSize*int64(run.Count)]...)
		}
		return TensorFromBytes(DType(component.DType), joined, shape...)
	}
	var joined []string
	decoded := make([][]string, len(stored))
	for _, run := range runs {
		if decoded[run.Chunk] == nil {
			if decoded[run.Chunk], err = componentOf(stored[run.Chunk], index).Strings(); err != nil {
				return Tensor{}, err
			}
		}
		joined = append(joined, decoded[run.Chunk][rowSize/8*int64(run.First):][:rowSize/8*int64(run.Count)]...)
	}
	return NewStringTensor(joined, shape...)
}
