package plasma

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// A DType is the type of a tensor's values. Its number is TensorFlow's for that type. TensorFlow's 8-bit
// floats, and its types of fewer bits, have no constant here, but work too.
type DType uint8

// These are the common types of a tensor's values.
const (
	Bool       = DType(wire.Bool)
	Int8       = DType(wire.Int8)
	Int16      = DType(wire.Int16)
	Int32      = DType(wire.Int32)
	Int64      = DType(wire.Int64)
	Uint8      = DType(wire.Uint8)
	Uint16     = DType(wire.Uint16)
	Uint32     = DType(wire.Uint32)
	Uint64     = DType(wire.Uint64)
	Float16    = DType(wire.Float16)
	BFloat16   = DType(wire.BFloat16)
	Float32    = DType(wire.Float32)
	Float64    = DType(wire.Float64)
	Complex64  = DType(wire.Complex64)
	Complex128 = DType(wire.Complex128)
	String     = DType(wire.String)
)

// String returns TensorFlow's name for the type.
func (d DType) String() string { return wire.DType(d).String() }

// Scalar is a Go type that a tensor's memory can be viewed as.
// Values also gives the bits of a Float16 or BFloat16 as uint16. For the rest, use Tensor.Bytes and TensorFromBytes.
type Scalar interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64 | complex64 | complex128
}

func dtypeOf[T Scalar]() DType {
	switch any(*new(T)).(type) {
	case bool:
		return Bool
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case uint64:
		return Uint64
	case float32:
		return Float32
	case float64:
		return Float64
	case complex64:
		return Complex64
	default:
		return Complex128
	}
}
