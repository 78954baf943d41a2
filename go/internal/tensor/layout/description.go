package layout

import (
	"bytes"
	"math"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// descriptionMagic begins a description: metadata that lists an object's tensors, where Arrow's header
// cannot. Its last byte is a version.
const descriptionMagic = "\x93TENSOR\x01"

// pythonMagic begins the metadata of a Python value that is not a tensor.
const pythonMagic = "\x93PYTHON"

func describe(tensors []Tensor, grouping Grouping, start int64) []byte {
	f := wire.Frame(descriptionMagic).U8(uint8(grouping)).I64(start).U32(uint32(len(tensors)))
	for _, t := range tensors {
		f = f.U32(uint32(t.DType)).I64(t.Size).U32(uint32(len(t.Shape)))
		for _, dimension := range t.Shape {
			f = f.I64(dimension)
		}
	}
	return f
}

// ParseDescription returns the tensors that metadata describes, in an object with dataSize bytes of data.
// It fails with InvalidArgument if the description is damaged, or the tensors do not fit.
func ParseDescription(metadata []byte, dataSize int64) (tensors []Tensor, err error) {
	const leastEntrySize = 16
	description, ok := bytes.CutPrefix(metadata, []byte(descriptionMagic))
	r := wire.NewReader(description)
	grouping, start := Grouping(r.U8()), r.I64()
	for range r.Count(leastEntrySize) {
		dtype := r.U32()
		if dtype > math.MaxUint8 {
			return nil, invalid("dtype %d cannot be stored", dtype)
		}
		t := Tensor{DType: wire.DType(dtype), Size: r.I64(), Shape: make([]int64, r.Count(8))}
		for i := range t.Shape {
			t.Shape[i] = r.I64()
		}
		tensors = append(tensors, t)
	}
	if !ok || r.Err() != nil {
		return nil, invalid("its description of its tensors is cut short")
	}
	return placeWithin(tensors, grouping, start, dataSize)
}
