//go:build cgo

package federated

import (
	"bytes"
	"cmp"
	"math"
	"reflect"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// newTensor converts to dtype, or if that is 0 to the value's own.
func newTensor(value any, dtype plasma.DType) (tensor Tensor, err error) {
	switch value := value.(type) {
	case Tensor:
		tensor = value
	case plasma.Tensor:
		tensor.Tensor = value
	case *tf.Tensor:
		tensor, err = copyBorrowed(value)
	default:
		return tensorOfGo(value, dtype)
	}
	if err == nil && dtype != 0 && dtype != tensor.DType() {
		return cast(tensor.Value(), tensor.Shape(), dtype)
	}
	if err == nil {
		_, err = infoOf(tensor.DType())
	}
	return tensor, err
}

// copyBorrowed takes no view, which would keep the collector from freeing the caller's tensor.
func copyBorrowed(source *tf.Tensor) (tensor Tensor, err error) {
	if source.DataType() == tf.String {
		tensor.Tensor, err = source.ToPlasma()
		return tensor, err
	}
	var content bytes.Buffer
	if _, err = source.WriteContentsTo(&content); err == nil {
		tensor.Tensor, err = plasma.TensorFromBytes(plasma.DType(source.DataType()), content.Bytes(), source.Shape()...)
	}
	return tensor, err
}

func tensorOfGo(value any, dtype plasma.DType) (Tensor, error) {
	if text, ok := value.([]byte); ok && dtype == plasma.String {
		value = string(text)
	}
	if direct, err := tf.NewTensor(value); err == nil {
		defer direct.Close()
		return newTensor(direct, dtype)
	}
	return cast(value, shapeOfGo(value), cmp.Or(dtype, plasma.Int32))
}

func isList(v reflect.Value) bool { return v.Kind() == reflect.Slice || v.Kind() == reflect.Array }

func concrete(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		return v.Elem()
	}
	return v
}

// shapeOfGo takes each size from the first row.
func shapeOfGo(value any) (shape []int64) {
	for v := reflect.ValueOf(value); isList(v) && len(shape) <= maxNesting; v = concrete(v) {
		if shape = append(shape, int64(v.Len())); v.Len() > 0 {
			v = v.Index(0)
		} else {
			v = reflect.Zero(v.Type().Elem())
		}
	}
	return shape
}

func eachScalar(v reflect.Value, shape []int64, visit func(reflect.Value) error) error {
	if v = concrete(v); len(shape) == 0 {
		return visit(v)
	}
	if !isList(v) || int64(v.Len()) != shape[0] {
		return invalid("its rows are not equally long")
	}
	for i := range v.Len() {
		if err := eachScalar(v.Index(i), shape[1:], visit); err != nil {
			return err
		}
	}
	return nil
}

func cast(value any, shape []int64, dtype plasma.DType) (tensor Tensor, err error) {
	info, err := infoOf(dtype)
	if err != nil {
		return Tensor{}, err
	}
	var content []byte
	var texts []string
	err = eachScalar(reflect.ValueOf(value), shape, func(v reflect.Value) error {
		switch n, isNumber := numberOf(v); {
		case info.kind == stringKind && v.Kind() == reflect.String:
			texts = append(texts, v.String())
		case info.kind == boolKind && v.Kind() == reflect.Bool:
			if content = append(content, 0); v.Bool() {
				content[len(content)-1] = 1
			}
		case info.kind == stringKind || info.kind == boolKind || !isNumber:
			return invalid("a %v cannot be cast to %v", v.Kind(), dtype)
		default:
			var exact bool
			if content, exact = n.appendTo(content, dtype, info); !exact {
				return invalid("a cast to %v would change %v", dtype, v)
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case dtype == plasma.String:
		tensor.Tensor, err = plasma.NewStringTensor(texts, shape...)
	default:
		tensor.Tensor, err = plasma.TensorFromBytes(dtype, content, shape...)
	}
	return tensor, err
}

// A number is a value of any numeric type, in each form that holds it exactly.
type number struct {
	isFloat bool
	float   complex128

	isWhole, negative bool
	magnitude         uint64
}

func numberOf(v reflect.Value) (n number, ok bool) {
	switch {
	case v.CanInt() && v.Int() < 0:
		n = number{isWhole: true, negative: true, magnitude: -uint64(v.Int())}
	case v.CanInt():
		n = number{isWhole: true, magnitude: uint64(v.Int())}
	case v.CanUint():
		n = number{isWhole: true, magnitude: v.Uint()}
	case v.CanFloat():
		n = number{isFloat: true, float: complex(v.Float(), 0)}
	case v.CanComplex():
		n = number{isFloat: true, float: v.Complex()}
	default:
		return n, false
	}
	if n.isWhole {
		size := float64(n.magnitude)
		if n.isFloat, n.float = size < 0x1p64 && uint64(size) == n.magnitude, complex(size, 0); n.negative {
			n.float = complex(-size, 0)
		}
	} else if size := math.Abs(real(n.float)); imag(n.float) == 0 && size < 0x1p64 && size == math.Trunc(size) {
		n.isWhole, n.negative, n.magnitude = true, real(n.float) < 0, uint64(size)
	}
	return n, true
}

func (n number) appendTo(content []byte, dtype plasma.DType, info dtypeInfo) (_ []byte, exact bool) {
	if info.kind == signedKind || info.kind == unsignedKind {
		bits := n.magnitude
		if n.negative {
			bits = -bits
		}
		readsNegative := info.kind == signedKind && int64(bits) < 0
		return info.appendBits(content, bits), n.isWhole && info.extend(bits) == bits && readsNegative == n.negative
	}
	bits, exact := floatBits(real(n.float), dtype)
	if content = info.appendBits(content, bits); info.kind == floatKind {
		return content, n.isFloat && exact && imag(n.float) == 0
	}
	bits, alsoExact := floatBits(imag(n.float), dtype)
	return info.appendBits(content, bits), n.isFloat && exact && alsoExact
}

func floatBits(value float64, dtype plasma.DType) (_ uint64, exact bool) {
	single := float32(value)
	bits, isNaN := uint64(math.Float32bits(single)), math.IsNaN(value)
	exact = float64(single) == value
	switch dtype {
	case plasma.Float64, plasma.Complex128:
		return math.Float64bits(value), true
	case plasma.BFloat16:
		return bits >> 16, isNaN || exact && bits&0xffff == 0
	case plasma.Float16:
		sign := bits >> 16 & 0x8000
		if isNaN || math.IsInf(value, 0) {
			return sign | 0x7c00 | bits>>13&0x200, true
		}
		scaled := single * 0x1p-112 // The exponents' biases are 127 and 15.
		magnitude := uint64(math.Float32bits(scaled)) &^ (1 << 31)
		return sign | magnitude>>13, exact && scaled*0x1p112 == single && magnitude&0x1fff == 0 && magnitude>>13 < 0x7c00
	}
	return bits, isNaN || exact
}
