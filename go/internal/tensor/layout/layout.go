// Package layout places tensors in an object, and finds them there, as docs/protocol.md specifies.
// cc/client/layout.h is its counterpart in C++.
package layout

import (
	"bytes"
	"math"
	"slices"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// MaxTensors is the most tensors that one object can hold.
const MaxTensors = 1 << 16

const (
	maxRank = 254
	// Alignment is that of every object, and of every tensor that is not joined to the one before.
	Alignment = 64
	maxBytes  = math.MaxInt64 / 2 // So that a sum of two cannot overflow.
)

// A Tensor describes a tensor, and where it lies in an object's data.
type Tensor struct {
	DType  wire.DType
	Shape  []int64
	Size   int64 // In bytes.
	Offset int64
	// ColumnMajor is set only by Parse, for an array in Fortran order that pyarrow 11 wrote.
	ColumnMajor bool
}

// A Grouping says how an object's tensors belong together.
type Grouping uint8

// These numbers are stored in objects, and must not change.
const (
	// Lone is a single tensor.
	Lone Grouping = iota
	// List is several tensors. If they have one dtype they lie end to end, and can be read as one vector.
	List
	// Element is an element of a queue. Each of its tensors is aligned.
	Element
)

// A Plan is an object to write: Header at its start, and each tensor at its offset.
type Plan struct {
	Header   []byte
	Metadata []byte
	DataSize int64
}

func invalid(format string, args ...any) error {
	return wire.Errorf(wire.InvalidArgument, format, args...)
}

// ByteSize returns the size of a tensor's elements, or for strings that of their table of ends. It fails
// with InvalidArgument if the type cannot be stored, or the shape is negative or too large.
func ByteSize(dtype wire.DType, shape []int64) (int64, error) {
	size := dtype.ItemSize()
	if size == 0 {
		return 0, invalid("%s cannot be stored", dtype)
	}
	if len(shape) > maxRank {
		return 0, invalid("a tensor's rank may be at most %d, not %d", maxRank, len(shape))
	}
	for _, dimension := range shape {
		if dimension < 0 || dimension > maxBytes/size {
			return 0, invalid("shape %v is negative or too large", shape)
		}
		size *= max(dimension, 1)
	}
	if slices.Contains(shape, 0) {
		return 0, nil
	}
	return size, nil
}

// Check returns an InvalidArgument error unless the tensor's size fits its type and shape.
func (t Tensor) Check() error {
	size, err := ByteSize(t.DType, t.Shape)
	if err == nil && t.Size != size && (t.DType != wire.String || t.Size < size || t.Size > maxBytes) {
		return invalid("a %s tensor of shape %v cannot have %d bytes", t.DType, t.Shape, t.Size)
	}
	return err
}

// joined reports whether the tensors lie end to end, so that they can be read as one vector.
func joined(tensors []Tensor, grouping Grouping) bool {
	dtype := tensors[0].DType
	mixed := slices.ContainsFunc(tensors, func(t Tensor) bool { return t.DType != dtype })
	return grouping != Element && dtype != wire.String && !mixed
}

// place checks the tensors, sets their offsets from start on, and returns their end.
func place(tensors []Tensor, grouping Grouping, start int64) (end int64, err error) {
	if len(tensors) == 0 || len(tensors) > MaxTensors {
		return 0, invalid("an object holds from 1 to %d tensors, not %d", MaxTensors, len(tensors))
	}
	end = start
	packed := joined(tensors, grouping)
	for i := range tensors {
		if err := tensors[i].Check(); err != nil {
			return 0, err
		}
		if !packed {
			end += -end & (Alignment - 1)
		}
		if tensors[i].Size > maxBytes-end {
			return 0, invalid("the tensors are too large")
		}
		tensors[i].Offset = end
		end += tensors[i].Size
	}
	return end, nil
}

// NewPlan lays out an object for the tensors, and sets their offsets. With Lone there must be only one.
// It fails with InvalidArgument if one fails Check, or they are none, too many or too large.
func NewPlan(tensors []Tensor, grouping Grouping) (Plan, error) {
	size, err := place(tensors, grouping, 0)
	if err != nil {
		return Plan{}, err
	}
	var plan Plan
	first := tensors[0]
	plain := joined(tensors, grouping) && arrowTypes[first.DType].tag != 0
	switch {
	case !plain:
		plan.Header = guardHeader()
	case grouping == List:
		plan.Header = arrowHeader(first.DType, []int64{size / first.DType.ItemSize()}, size)
	default:
		plan.Header = arrowHeader(first.DType, first.Shape, size)
	}
	start := int64(len(plan.Header))
	for i := range tensors {
		tensors[i].Offset += start
	}
	if grouping != Lone || !plain {
		plan.Metadata = describe(tensors, grouping, start)
	}
	plan.DataSize = start + size
	return plan, nil
}

// Parse returns the tensors in an object's data and metadata. Each lies inside data, and is aligned for
// its type if data is. It fails with InvalidArgument if the object is damaged or holds something else.
func Parse(data, metadata []byte) ([]Tensor, error) {
	switch {
	case bytes.HasPrefix(metadata, []byte(descriptionMagic)):
		return ParseDescription(metadata, int64(len(data)))
	case bytes.HasPrefix(metadata, []byte(pythonMagic)):
		return nil, errNotATensor
	}
	tensors, start, err := parseArrowHeader(data)
	if err != nil {
		return nil, err
	}
	return placeWithin(tensors, Lone, start, int64(len(data)))
}

func placeWithin(tensors []Tensor, grouping Grouping, start, dataSize int64) ([]Tensor, error) {
	if start < 0 || start > dataSize || start%Alignment != 0 {
		return nil, invalid("its tensors cannot start at byte %d", start)
	}
	end, err := place(tensors, grouping, start)
	if err != nil {
		return nil, err
	}
	if end > dataSize {
		return nil, invalid("its tensors need %d bytes, and it has %d", end, dataSize)
	}
	return tensors, nil
}
