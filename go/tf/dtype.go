//go:build cgo

package tf

import (
	"fmt"
	"reflect"

	"github.com/tfplasma/tfplasma/go/internal/tensor/nested"
)

// A DataType is the type of a tensor's elements. Its value is TensorFlow's number for the type.
type DataType uint32

// The types of element.
const (
	Float DataType = iota + 1
	Double
	Int32
	Uint8
	Int16
	Int8
	String
	Complex64
	Int64
	Bool
	Qint8
	Quint8
	Qint32
	Bfloat16
	Qint16
	Quint16
	Uint16
	Complex128
	Half
	Resource
	Variant
	Uint32
	Uint64
	Float8e5m2
	Float8e4m3fn
	Float8e4m3fnuz
	Float8e4m3b11fnuz
	Float8e5m2fnuz
	Int4
	Uint4
	Int2
	Uint2
	Float4e2m1fn

	Complex = Complex64
)

// TensorFlow adds this to the type of a mutable reference.
const refOffset = 100

type dtypeInfo struct {
	name   string
	stored reflect.Type // The Go type of an element in memory. It is nil for Resource and Variant.
	exact  bool         // Whether NewTensor picks this DataType for values of that Go type.
}

func exactly[T any](name string) dtypeInfo { return dtypeInfo{name, reflect.TypeFor[T](), true} }
func storedAs[T any](name string) dtypeInfo {
	return dtypeInfo{name, reflect.TypeFor[T](), false}
}

var dtypes = [...]dtypeInfo{
	Float: exactly[float32]("float32"), Double: exactly[float64]("float64"),
	Int8: exactly[int8]("int8"), Int16: exactly[int16]("int16"),
	Int32: exactly[int32]("int32"), Int64: exactly[int64]("int64"),
	Uint8: exactly[uint8]("uint8"), Uint16: exactly[uint16]("uint16"),
	Uint32: exactly[uint32]("uint32"), Uint64: exactly[uint64]("uint64"),
	Complex64: exactly[complex64]("complex64"), Complex128: exactly[complex128]("complex128"),
	Bool: exactly[bool]("bool"), String: exactly[string]("string"),
	Half: storedAs[uint16]("float16"), Bfloat16: storedAs[uint16]("bfloat16"),
	Qint8: storedAs[int8]("qint8"), Qint16: storedAs[int16]("qint16"), Qint32: storedAs[int32]("qint32"),
	Quint8: storedAs[uint8]("quint8"), Quint16: storedAs[uint16]("quint16"),
	Float8e5m2: storedAs[uint8]("float8_e5m2"), Float8e5m2fnuz: storedAs[uint8]("float8_e5m2fnuz"),
	Float8e4m3fn: storedAs[uint8]("float8_e4m3fn"), Float8e4m3fnuz: storedAs[uint8]("float8_e4m3fnuz"),
	Float8e4m3b11fnuz: storedAs[uint8]("float8_e4m3b11fnuz"), Float4e2m1fn: storedAs[uint8]("float4_e2m1fn"),
	Int4: storedAs[uint8]("int4"), Uint4: storedAs[uint8]("uint4"),
	Int2: storedAs[uint8]("int2"), Uint2: storedAs[uint8]("uint2"),
	Resource: {name: "resource"}, Variant: {name: "variant"},
}

func (d DataType) info() dtypeInfo {
	if int(d) < len(dtypes) {
		return dtypes[d]
	}
	return dtypeInfo{}
}

// String returns Python's name for the type.
func (d DataType) String() string {
	if name := d.info().name; name != "" {
		return name
	}
	if d > refOffset && (d-refOffset).info().name != "" {
		return (d - refOffset).String() + "_ref"
	}
	return fmt.Sprintf("dtype %d", uint32(d))
}

func (d DataType) valid() bool { return d < 2*refOffset && (d%refOffset).info().name != "" }

// checkPlain returns an error unless a tensor of this type can be copied as bytes.
func (d DataType) checkPlain() error {
	if d == String || d.info().stored == nil {
		return invalid("the elements of a %s tensor are not plain bytes", d)
	}
	return nil
}

func dtypeOfKind(kind reflect.Kind) (DataType, bool) {
	for dtype := range dtypes {
		if dtypes[dtype].exact && dtypes[dtype].stored.Kind() == kind {
			return DataType(dtype), true
		}
	}
	return 0, false
}

// widen converts the bits of a Half or a Bfloat16 to the float32 of the same value.
func widen(dtype DataType, bits uint16) float32 {
	if dtype == Bfloat16 {
		return nested.WidenBFloat16(bits)
	}
	return nested.WidenFloat16(bits)
}
