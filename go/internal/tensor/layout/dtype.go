package layout

import "fmt"

// A DType is a type of element. The numbers are TensorFlow's.
type DType uint8

// The types that Go can name. dtypes has them all.
const (
	Float32    DType = 1
	Float64    DType = 2
	Int32      DType = 3
	Uint8      DType = 4
	Int16      DType = 5
	Int8       DType = 6
	String     DType = 7
	Complex64  DType = 8
	Int64      DType = 9
	Bool       DType = 10
	BFloat16   DType = 14
	Uint16     DType = 17
	Complex128 DType = 18
	Float16    DType = 19
	Uint32     DType = 22
	Uint64     DType = 23
)

type dtypeInfo struct {
	name     string
	itemSize int64 // For strings, of an entry in the table of ends.
	arrow    arrowType
}

var dtypes = [256]dtypeInfo{
	Int8:       {"int8", 1, arrowType{arrowInt, 8, true}},
	Int16:      {"int16", 2, arrowType{arrowInt, 16, true}},
	Int32:      {"int32", 4, arrowType{arrowInt, 32, true}},
	Int64:      {"int64", 8, arrowType{arrowInt, 64, true}},
	Uint8:      {"uint8", 1, arrowType{arrowInt, 8, false}},
	Uint16:     {"uint16", 2, arrowType{arrowInt, 16, false}},
	Uint32:     {"uint32", 4, arrowType{arrowInt, 32, false}},
	Uint64:     {"uint64", 8, arrowType{arrowInt, 64, false}},
	Float16:    {"float16", 2, arrowType{arrowFloat, 0, false}},
	Float32:    {"float32", 4, arrowType{arrowFloat, 1, false}},
	Float64:    {"float64", 8, arrowType{arrowFloat, 2, false}},
	Bool:       {name: "bool", itemSize: 1},
	BFloat16:   {name: "bfloat16", itemSize: 2},
	Complex64:  {name: "complex64", itemSize: 8},
	Complex128: {name: "complex128", itemSize: 16},
	String:     {name: "string", itemSize: 8},
	24:         {name: "float8_e5m2", itemSize: 1},
	25:         {name: "float8_e4m3fn", itemSize: 1},
	26:         {name: "float8_e4m3fnuz", itemSize: 1},
	27:         {name: "float8_e4m3b11fnuz", itemSize: 1},
	28:         {name: "float8_e5m2fnuz", itemSize: 1},
	29:         {name: "int4", itemSize: 1},
	30:         {name: "uint4", itemSize: 1},
	31:         {name: "int2", itemSize: 1},
	32:         {name: "uint2", itemSize: 1},
	33:         {name: "float4_e2m1fn", itemSize: 1},
}

func (d DType) String() string {
	if name := dtypes[d].name; name != "" {
		return name
	}
	return fmt.Sprintf("dtype %d", uint8(d))
}

// ItemSize is the size of one element, or 0 for a type that cannot be stored.
func (d DType) ItemSize() int64 { return dtypes[d].itemSize }
