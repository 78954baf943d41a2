package tfproto

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A DataType is TensorFlow's number for a type of element.
type DataType int32

// A Shape is a TensorShapeProto. It is nil if the rank is unknown.
type Shape []int64

// A Tensor is a serialized TensorProto.
type Tensor []byte

// These are the field numbers of AttrValue. Its ListValue uses the same ones.
const (
	attrList   = 1
	attrString = 2
	attrInt    = 3
	attrFloat  = 4
	attrBool   = 5
	attrType   = 6
	attrShape  = 7
	attrTensor = 8
)

// EncodeAttr makes an AttrValue of a string, int64, float32, bool, DataType, Shape or Tensor.
// It returns nil for any other type.
func EncodeAttr(value any) []byte {
	switch value := value.(type) {
	case string:
		return appendBytes(nil, attrString, []byte(value))
	case int64:
		return appendVarint(nil, attrInt, uint64(value))
	case float32:
		tag := protowire.AppendTag(nil, attrFloat, protowire.Fixed32Type)
		return protowire.AppendFixed32(tag, math.Float32bits(value))
	case bool:
		return appendVarint(nil, attrBool, protowire.EncodeBool(value))
	case DataType:
		return appendVarint(nil, attrType, uint64(value))
	case Shape:
		return appendBytes(nil, attrShape, value.encode())
	case Tensor:
		return appendBytes(nil, attrTensor, value)
	}
	return nil
}

// EncodeListAttr makes an AttrValue that is a list. joined is the result of EncodeAttr for each item, end to end.
func EncodeListAttr(joined []byte) []byte { return appendBytes(nil, attrList, joined) }

// attrListFunction is the field of a ListValue that has its functions.
const attrListFunction = 9

// EncodeFuncAttr makes an AttrValue that names a function.
func EncodeFuncAttr(name string) []byte {
	return New().Child(attrFunction, New().Text(attrFunctionName, name)).Encode()
}

// EncodeFuncListAttr makes an AttrValue that names any number of functions.
func EncodeFuncListAttr(names []string) []byte {
	list := New()
	for _, name := range names {
		list.Child(attrListFunction, New().Text(attrFunctionName, name))
	}
	return EncodeListAttr(list.Encode())
}

// DecodeAttr returns the single value of an AttrValue, or the items of its list. It skips tensors and functions,
// and fails if the message is malformed.
func DecodeAttr(message []byte) ([]any, error) {
	var d decoder
	for id, f := range d.fields(message) {
		if id == attrList {
			message = f.bytes
		}
	}
	var values []any
	for id, f := range d.fields(message) {
		switch id {
		case attrString:
			values = append(values, string(f.bytes))
		case attrShape:
			values = append(values, d.shape(f.bytes))
		case attrFloat:
			for bits := range d.numbers(f, consumeFixed32) {
				values = append(values, math.Float32frombits(uint32(bits)))
			}
		case attrInt, attrBool, attrType:
			for number := range d.numbers(f, protowire.ConsumeVarint) {
				values = append(values, varintValue(id, number))
			}
		}
	}
	return values, d.err
}

func varintValue(id protowire.Number, number uint64) any {
	switch id {
	case attrBool:
		return number != 0
	case attrType:
		return DataType(number)
	}
	return int64(number)
}

const (
	shapeDim         = 2
	shapeUnknownRank = 3
	dimSize          = 1
)

func (s Shape) encode() (message []byte) {
	if s == nil {
		return appendVarint(nil, shapeUnknownRank, 1)
	}
	for _, size := range s {
		message = appendBytes(message, shapeDim, appendVarint(nil, dimSize, uint64(size)))
	}
	return message
}

func (d *decoder) shape(message []byte) Shape {
	shape := Shape{}
	for id, f := range d.fields(message) {
		if id == shapeUnknownRank && f.number != 0 {
			return nil
		}
		if id != shapeDim {
			continue
		}
		shape = append(shape, 0)
		for id, f := range d.fields(f.bytes) {
			if id == dimSize {
				shape[len(shape)-1] = int64(f.number)
			}
		}
	}
	return shape
}
