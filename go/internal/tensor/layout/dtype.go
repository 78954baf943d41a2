package layout

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// A DType is a type of element. The numbers are TensorFlow's.
type DType = wire.DType

// These types have names in Go. An object can also hold TensorFlow's narrow floats and integers.
const (
	Float32    = wire.Float32
	Float64    = wire.Float64
	Int32      = wire.Int32
	Uint8      = wire.Uint8
	Int16      = wire.Int16
	Int8       = wire.Int8
	String     = wire.String
	Complex64  = wire.Complex64
	Int64      = wire.Int64
	Bool       = wire.Bool
	BFloat16   = wire.BFloat16
	Uint16     = wire.Uint16
	Complex128 = wire.Complex128
	Float16    = wire.Float16
	Uint32     = wire.Uint32
	Uint64     = wire.Uint64
)

// arrowTypes has the types that Arrow's header can describe. The others have a zero entry.
var arrowTypes = [256]arrowType{
	Int8:    {arrowInt, 8, true},
	Int16:   {arrowInt, 16, true},
	Int32:   {arrowInt, 32, true},
	Int64:   {arrowInt, 64, true},
	Uint8:   {arrowInt, 8, false},
	Uint16:  {arrowInt, 16, false},
	Uint32:  {arrowInt, 32, false},
	Uint64:  {arrowInt, 64, false},
	Float16: {arrowFloat, 0, false},
	Float32: {arrowFloat, 1, false},
	Float64: {arrowFloat, 2, false},
}
