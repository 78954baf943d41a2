//go:build cgo

package federated

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// wireType is that of a list's numbers. Those of 16-bit floats are bit patterns.
func (d dtypeInfo) wireType() protowire.Type {
	switch {
	case d.kind < floatKind || d.width == 2:
		return protowire.VarintType
	case d.width == 4:
		return protowire.Fixed32Type
	}
	return protowire.Fixed64Type
}

func decodeDType(number uint64) (plasma.DType, error) {
	if number > math.MaxUint8 {
		return 0, invalid("TFF has no tensors of dtype %d", number)
	}
	_, err := infoOf(plasma.DType(number))
	return plasma.DType(number), err
}

// decodeSizes stops at a rank that no tensor can have.
func decodeSizes(message tfproto.View, id protowire.Number) (sizes []int64) {
	for size := range message.Numbers(id, protowire.VarintType) {
		if sizes = append(sizes, int64(size)); len(sizes) > maxNesting {
			break
		}
	}
	return sizes
}

func encodeSizes(message *tfproto.Message, id protowire.Number, sizes []int64) *tfproto.Message {
	for _, size := range sizes {
		message.Number(id, uint64(size))
	}
	return message
}

// decodeArray takes a list or content, at any rank.
func decodeArray(array tfproto.View) (tensor plasma.Tensor, err error) {
	dtype, err := decodeDType(array.Number(arrayDType))
	if err != nil {
		return tensor, err
	}
	info, shape := dtypes[dtype], decodeSizes(array.Child(arrayShape), shapeSize)
	if array.Child(arrayShape).Number(shapeUnknownRank) != 0 {
		return tensor, invalid("an array's rank must be known")
	}
	list, content := array.Child(info.list), array.Child(arrayContent).Data
	if dtype == plasma.String {
		var texts []string
		for text := range list.Children(onlyField) {
			if texts = append(texts, string(text.Data)); len(texts) > maxEncoding/16 {
				return tensor, tf.ResourceExhausted.Errorf("an array has more than %d strings", maxEncoding/16)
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

func decodeList(list tfproto.View, dtype plasma.DType) (content []byte, _ error) {
	info := dtypes[dtype]
	for bits := range list.Numbers(onlyField, info.wireType()) {
		if info.extend(bits) != bits {
			return nil, invalid("an array of %v has the element %d", dtype, int64(bits))
		}
		if content = info.appendBits(content, bits); len(content) > maxEncoding {
			return nil, errTooLarge
		}
	}
	return content, nil
}

// encodeArray writes the form that the client reads: a list for a scalar, strings or a literal,
// and content for all else.
func encodeArray(tensor Tensor, literal bool) (*tfproto.Message, error) {
	info, err := infoOf(tensor.DType())
	if err != nil {
		return nil, err
	}
	array := tfproto.New().Number(arrayDType, uint64(tensor.DType())).Child(arrayShape, encodeSizes(tfproto.New(), shapeSize, tensor.Shape()))
	list := tfproto.New()
	switch {
	case info.kind == stringKind:
		texts, err := tensor.Strings()
		if err != nil {
			return nil, err
		}
		for _, text := range texts {
			list.Bytes(onlyField, []byte(text))
		}
	case !literal && len(tensor.Shape()) > 0:
		return array.Bytes(arrayContent, tensor.Bytes()), nil
	case info.wireType() != protowire.VarintType:
		list.Bytes(onlyField, tensor.Bytes())
	default:
		var packed []byte
		for number := range slices.Chunk(tensor.Bytes(), info.width) {
			var bits [8]byte
			copy(bits[:], number)
			packed = protowire.AppendVarint(packed, info.extend(binary.LittleEndian.Uint64(bits[:])))
		}
		list.Bytes(onlyField, packed)
	}
	return array.Child(info.list, list), nil
}
