package tffarray

import (
	"cmp"
	"encoding/binary"
	"reflect"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffwire"
	"github.com/tfplasma/tfplasma/go/internal/tensor/nested"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// These dtypes have a Go type of their own.
var goTypes = map[plasma.DType]reflect.Type{
	plasma.Bool: reflect.TypeFor[bool](), plasma.String: reflect.TypeFor[string](),
	plasma.Int8: reflect.TypeFor[int8](), plasma.Int16: reflect.TypeFor[int16](),
	plasma.Int32: reflect.TypeFor[int32](), plasma.Int64: reflect.TypeFor[int64](),
	plasma.Uint8: reflect.TypeFor[uint8](), plasma.Uint16: reflect.TypeFor[uint16](),
	plasma.Uint32: reflect.TypeFor[uint32](), plasma.Uint64: reflect.TypeFor[uint64](),
	plasma.Float32: reflect.TypeFor[float32](), plasma.Float64: reflect.TypeFor[float64](),
	plasma.Complex64: reflect.TypeFor[complex64](), plasma.Complex128: reflect.TypeFor[complex128](),
}

// A quantized dtype is stored as the integer of the same width.
var quantizedTypes = map[string]reflect.Type{
	"qint8": reflect.TypeFor[int8](), "qint16": reflect.TypeFor[int16](), "qint32": reflect.TypeFor[int32](),
	"quint16": reflect.TypeFor[uint16](),
}

// ToGo copies a tensor into a scalar or nested slices, as tf.Tensor's Value does. It returns nil for the zero
// tensor, for one whose strings are malformed, and for one whose object was released.
func ToGo(tensor plasma.Tensor) any {
	release, err := tensor.Retain()
	if err != nil {
		return nil
	}
	defer release()
	dtype, content, count := tensor.DType(), tensor.Bytes(), nested.Count(tensor.Shape())
	var flat reflect.Value
	switch dtype {
	case 0:
		return nil
	case plasma.String:
		texts, err := tensor.Strings()
		if err != nil {
			return nil
		}
		flat = reflect.ValueOf(texts)
	case plasma.Float16:
		flat = widenAll(content, nested.WidenFloat16)
	case plasma.BFloat16:
		flat = widenAll(content, nested.WidenBFloat16)
	default:
		// Every remaining dtype, such as a float of 8 bits, takes one byte for each element.
		element := cmp.Or(goTypes[dtype], quantizedTypes[dtype.String()], reflect.TypeFor[uint8]())
		flat = reflect.MakeSlice(reflect.SliceOf(element), count, count)
		copy(unsafe.Slice((*byte)(flat.UnsafePointer()), count*int(element.Size())), content)
	}
	return nested.Group(flat, tensor.Shape())
}

func widenAll(content []byte, widen func(bits uint16) float32) reflect.Value {
	floats := make([]float32, len(content)/2)
	for i := range floats {
		floats[i] = widen(binary.LittleEndian.Uint16(content[2*i:]))
	}
	return reflect.ValueOf(floats)
}

func dtypeOfKind(kind reflect.Kind) (_ plasma.DType, found bool) {
	for dtype, goType := range goTypes {
		if goType.Kind() == kind {
			return dtype, true
		}
	}
	return 0, false
}

// copyRows makes a tensor of a scalar or nested slices by copying whole rows, which is far faster than a cast. It
// reports false unless the elements' Go type has a dtype and the rows make a valid tensor.
func copyRows(value reflect.Value) (_ plasma.Tensor, ok bool) {
	if !value.IsValid() {
		return plasma.Tensor{}, false
	}
	element, shape := nested.Describe(value, tffwire.MaxNesting)
	dtype, found := dtypeOfKind(element.Kind())
	// The rows are checked before any memory is allocated, because the first row may be much longer than the rest.
	if !found || nested.EachRow(value, shape, func(unsafe.Pointer, int) {}) != nil {
		return plasma.Tensor{}, false
	}
	if dtype == plasma.String {
		var texts []string
		_ = nested.EachRow(value, shape, func(first unsafe.Pointer, count int) {
			texts = append(texts, unsafe.Slice((*string)(first), count)...)
		})
		tensor, err := plasma.NewStringTensor(texts, shape...)
		return tensor, err == nil
	}
	width := int(element.Size())
	content := make([]byte, 0, nested.Count(shape)*width)
	_ = nested.EachRow(value, shape, func(first unsafe.Pointer, count int) {
		content = append(content, unsafe.Slice((*byte)(first), count*width)...)
	})
	tensor, err := plasma.TensorFromBytes(dtype, content, shape...)
	return tensor, err == nil
}
