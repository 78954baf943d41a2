package tffarray

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// maxStrings keeps the Go headers of an array's strings, at 16 bytes each, within the size of a message.
const maxStrings = tffwire.MaxEncoding / 16

// wireType says how an Array's list encodes each number. A 16-bit float is listed as the integer with its bits.
func (d dtypeInfo) wireType() protowire.Type {
	switch {
	case d.kind < floatKind || d.width == 2:
		return protowire.VarintType
	case d.width == 4:
		return protowire.Fixed32Type
	}
	return protowire.Fixed64Type
}

// DecodeDType returns the dtype that has this number in a message. It fails for a dtype that TFF lacks.
func DecodeDType(number uint64) (plasma.DType, error) {
	if number > math.MaxUint8 {
		return 0, invalid("TFF has no tensors of dtype %d", number)
	}
	_, err := infoOf(plasma.DType(number))
	return plasma.DType(number), err
}

// DecodeSizes reads a shape from a repeated field. To bound its memory, it stops once the shape has more
// dimensions than any tensor can.
func DecodeSizes(message tfproto.View, id protowire.Number) (sizes []int64) {
	for size := range message.Numbers(id, protowire.VarintType) {
		if sizes = append(sizes, int64(size)); len(sizes) > tffwire.MaxNesting {
			break
		}
	}
	return sizes
}

// EncodeSizes adds a shape to the message as a repeated field, and returns the message.
func EncodeSizes(message *tfproto.Message, id protowire.Number, sizes []int64) *tfproto.Message {
	for _, size := range sizes {
		message.Number(id, uint64(size))
	}
	return message
}

// Decode reads an Array message, whose elements may be listed one by one or given as raw bytes. The tensor may
// share the message's memory. Decode fails if the dtype, the shape and the elements do not fit together.
func Decode(array tfproto.View) (tensor plasma.Tensor, err error) {
	dtype, err := DecodeDType(array.Number(tffwire.ArrayDType))
	if err != nil {
		return tensor, err
	}
	info, shape := dtypes[dtype], DecodeSizes(array.Child(tffwire.ArrayShape), tffwire.ShapeSize)
	if array.Child(tffwire.ArrayShape).Number(tffwire.ShapeUnknownRank) != 0 {
		return tensor, invalid("an array's rank must be known")
	}
	list, content := array.Child(info.list), array.Child(tffwire.ArrayContent).Data
	if dtype == plasma.String {
		var texts []string
		for text := range list.Children(tffwire.OnlyField) {
			if texts = append(texts, string(text.Data)); len(texts) > maxStrings {
				return tensor, tfcode.ResourceExhausted.Errorf("an array has more than %d strings", maxStrings)
			}
		}
		return plasma.NewStringTensor(texts, shape...)
	}
	if len(content) == 0 {
		if content, err = decodeList(list, dtype); err != nil {
			return tensor, err
		}
	}
	if dtype == plasma.Bool && slices.ContainsFunc(content, func(b byte) bool { return b > 1 }) {
		return tensor, invalid("an array of bool has an element that is neither 0 nor 1")
	}
	return plasma.TensorFromBytes(dtype, content, shape...)
}

// Aligned returns the tensor, or a copy of it if its bytes are not aligned well enough for plasma.Values.
func Aligned(tensor plasma.Tensor) plasma.Tensor {
	width := uintptr(max(dtypes[tensor.DType()].width, 1))
	if uintptr(unsafe.Pointer(unsafe.SliceData(tensor.Bytes())))%width != 0 {
		// This cannot fail, because the dtype, shape and size are those of a valid tensor.
		tensor, _ = plasma.TensorFromBytes(tensor.DType(), bytes.Clone(tensor.Bytes()), tensor.Shape()...)
	}
	return tensor
}

func decodeList(list tfproto.View, dtype plasma.DType) (content []byte, _ error) {
	info := dtypes[dtype]
	for bits := range list.Numbers(tffwire.OnlyField, info.wireType()) {
		if info.extend(bits) != bits {
			return nil, invalid("an array of %v has the element %d", dtype, int64(bits))
		}
		if content = info.appendBits(content, bits); len(content) > tffwire.MaxEncoding {
			return nil, tffwire.ErrTooLarge
		}
	}
	return content, nil
}

// Encode writes an Array message in the form that TFF's client reads. The elements of a scalar, of a string tensor
// and of a literal in a computation are listed one by one. All others are given as raw bytes, which the message
// shares. Encode fails for a dtype that TFF lacks.
func Encode(tensor plasma.Tensor, literal bool) (*tfproto.Message, error) {
	info, err := infoOf(tensor.DType())
	if err != nil {
		return nil, err
	}
	shape := EncodeSizes(tfproto.New(), tffwire.ShapeSize, tensor.Shape())
	array := tfproto.New().Number(tffwire.ArrayDType, uint64(tensor.DType())).Child(tffwire.ArrayShape, shape)
	list := tfproto.New()
	switch {
	case info.kind == stringKind:
		texts, err := tensor.Strings()
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			list.Bytes(tffwire.OnlyField, []byte(text))
		}
	case !literal && len(tensor.Shape()) > 0:
		return array.Bytes(tffwire.ArrayContent, tensor.Bytes()), nil
	case info.wireType() != protowire.VarintType:
		list.Bytes(tffwire.OnlyField, tensor.Bytes())
	default:
		var packed []byte
		for number := range slices.Chunk(tensor.Bytes(), info.width) {
			var bits [8]byte
			copy(bits[:], number)
			packed = protowire.AppendVarint(packed, info.extend(binary.LittleEndian.Uint64(bits[:])))
		}
		list.Bytes(tffwire.OnlyField, packed)
	}
	return array.Child(info.list, list), nil
}
