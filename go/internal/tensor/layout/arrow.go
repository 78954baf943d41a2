package layout

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// arrowPreamble is what pyarrow 11 writes before every numeric array: four counts, and an Arrow stream
// whose only value refers to the array that follows.
var arrowPreamble, _ = hex.DecodeString("" +
	"00000000000000000100000000000000fffffffff00000001000000000000a00" +
	"0c000600050008000a000000000104000c000000080008000000040008000000" +
	"04000000010000000400000080ffffff0000010e180000002800000004000000" +
	"020000007800000030000000040000006c6973740000000008000c0006000800" +
	"080000000000010004000000020000000000000001000000ccffffff00000102" +
	"100000001c0000000400000000000000020000003135000008000c0008000700" +
	"080000000000000120000000100014000800060007000c000000100010000000" +
	"0000010110000000180000000400000000000000010000003000000004000400" +
	"0400000000000000ffffffffc800000014000000000000000c00160006000500" +
	"08000c000c0000000003040018000000180000000000000000000a0018000c00" +
	"040008000a0000005c0000001000000001000000000000000000000004000000" +
	"0000000000000000010000000000000008000000000000000400000000000000" +
	"1000000000000000000000000000000010000000000000000400000000000000" +
	"0000000003000000010000000000000000000000000000000000000000000000" +
	"0000000000000000010000000000000000000000000000000100000000000000" +
	"00000000000000000000000000000000ffffffff000000000000000000000000")

// These numbers come from Arrow's flatbuffer schemas.
const (
	arrowContinuation = 0xffffffff
	arrowStreamStart  = 16
	arrowVersion5     = 4
	arrowTensorHeader = 4
	arrowInt          = 2
	arrowFloat        = 3

	messageVersion, messageHeaderType, messageHeader, messageBodyLength = 0, 1, 2, 3
	tensorTypeTag, tensorType, tensorShape, tensorStrides, tensorData   = 0, 1, 2, 3, 4
)

type arrowType struct {
	tag    byte
	width  int32 // An integer's bits, or a float's precision.
	signed bool
}

// guardHeader returns the header for tensors that pyarrow 11 cannot read. It is an empty Arrow stream,
// so pyarrow's get raises an error and does not misread the bytes.
func guardHeader() []byte {
	header := make([]byte, Alignment)
	binary.LittleEndian.PutUint32(header[arrowStreamStart:], arrowContinuation)
	return header
}

// arrowHeader returns all that precedes the elements of an array. Its size is a multiple of 64.
func arrowHeader(dtype wire.DType, shape []int64, size int64) []byte {
	b := flatbuffers.NewBuilder(256)
	arrow := arrowTypes[dtype]
	b.StartObject(2)
	if arrow.tag == arrowInt {
		b.PrependInt32Slot(0, arrow.width, 0)
		b.PrependBoolSlot(1, arrow.signed, false)
	} else {
		b.PrependInt16Slot(0, int16(arrow.width), 0)
	}
	typeTable := b.EndObject()

	dimensions := make([]flatbuffers.UOffsetT, len(shape))
	for i, dimension := range shape {
		b.StartObject(1)
		b.PrependInt64Slot(0, dimension, 0)
		dimensions[i] = b.EndObject()
	}
	shapeVector := b.CreateVectorOfTables(dimensions)

	b.StartObject(tensorData + 1)
	b.Prep(8, 16)
	b.PrependInt64(size)
	b.PrependInt64(0)
	b.Slot(tensorData)
	b.PrependUOffsetTSlot(tensorShape, shapeVector, 0)
	b.PrependUOffsetTSlot(tensorType, typeTable, 0)
	b.PrependByteSlot(tensorTypeTag, arrow.tag, 0)
	tensor := b.EndObject()

	b.StartObject(messageBodyLength + 1)
	b.PrependInt64Slot(messageBodyLength, size, 0)
	b.PrependUOffsetTSlot(messageHeader, tensor, 0)
	b.PrependInt16Slot(messageVersion, arrowVersion5, 0)
	b.PrependByteSlot(messageHeaderType, arrowTensorHeader, 0)
	b.Finish(b.EndObject())
	message := b.FinishedBytes()

	padding := -(8 + len(message)) & (Alignment - 1)
	header := binary.LittleEndian.AppendUint32(slices.Clip(arrowPreamble), arrowContinuation)
	header = binary.LittleEndian.AppendUint32(header, uint32(len(message)+padding))
	return slices.Concat(header, message, make([]byte, padding))
}

func parseArrowHeader(data []byte) (tensors []Tensor, start int64, err error) {
	rest, ok := bytes.CutPrefix(data, arrowPreamble)
	if !ok || len(rest) < 8 || binary.LittleEndian.Uint32(rest) != arrowContinuation {
		if len(data) >= arrowStreamStart+4 && binary.LittleEndian.Uint32(data[arrowStreamStart:]) == arrowContinuation {
			return nil, 0, invalid(
				"it was serialized by pyarrow 11, of whose values only arrays of ints and floats can be read")
		}
		return nil, 0, invalid("it does not hold tensors, but raw bytes")
	}
	defer func() {
		if recover() != nil { // The flatbuffers package checks no bounds, so a damaged header makes it panic.
			tensors, err = nil, errDamagedHeader()
		}
	}()
	size := int64(binary.LittleEndian.Uint32(rest[4:]))
	encoded := slices.Clip(rest)[8:][:size:size]
	message := table{flatbuffers.Table{Bytes: encoded, Pos: flatbuffers.GetUOffsetT(encoded)}}
	if message.GetByteSlot(slot(messageHeaderType), 0) != arrowTensorHeader {
		return nil, 0, errDamagedHeader()
	}
	tensor, err := parseArrowTensor(message.child(messageHeader))
	return []Tensor{tensor}, int64(len(arrowPreamble)) + 8 + size, err
}

func errDamagedHeader() error { return invalid("its array header is damaged") }

func parseArrowTensor(tensor table) (t Tensor, err error) {
	arrow, typeTable := arrowType{tag: tensor.GetByteSlot(slot(tensorTypeTag), 0)}, tensor.child(tensorType)
	if arrow.tag == arrowInt {
		arrow.width, arrow.signed = typeTable.GetInt32Slot(slot(0), 0), typeTable.GetBoolSlot(slot(1), false)
	} else {
		arrow.width = int32(typeTable.GetInt16Slot(slot(0), 0))
	}
	dtype := slices.Index(arrowTypes[:], arrow)
	first, rank := tensor.vector(tensorShape)
	if dtype <= 0 || rank > maxRank {
		return t, errDamagedHeader()
	}
	t = Tensor{DType: wire.DType(dtype), Shape: make([]int64, rank)}
	for i := range rank {
		dimension := flatbuffers.Table{Bytes: tensor.Bytes, Pos: tensor.Indirect(first + 4*i)}
		t.Shape[i] = dimension.GetInt64Slot(slot(0), 0)
	}
	if t.Size, err = ByteSize(t.DType, t.Shape); err != nil || t.Size == 0 {
		return t, err
	}
	first, strides := tensor.vector(tensorStrides)
	if strides != 0 && strides != rank {
		return t, errDamagedHeader()
	}
	rowMajor, columnMajor := true, true
	for i, outer, inner := flatbuffers.UOffsetT(0), t.Size, t.DType.ItemSize(); i < strides; i++ {
		if outer /= t.Shape[i]; t.Shape[i] > 1 {
			stride := tensor.GetInt64(first + 8*i)
			rowMajor, columnMajor = rowMajor && stride == outer, columnMajor && stride == inner
		}
		inner *= t.Shape[i]
	}
	if t.ColumnMajor = !rowMajor; !rowMajor && !columnMajor {
		return t, invalid("its array is not contiguous")
	}
	return t, nil
}

type table struct{ flatbuffers.Table }

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

// child returns a table field. If that is absent, reading from the result panics.
func (t table) child(field int) (child table) {
	if offset := t.Offset(slot(field)); offset != 0 {
		t.Union(&child.Table, flatbuffers.UOffsetT(offset))
	}
	return child
}

func (t table) vector(field int) (first, length flatbuffers.UOffsetT) {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return 0, 0
	}
	return t.Vector(offset), flatbuffers.UOffsetT(t.VectorLen(offset))
}
