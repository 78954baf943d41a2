//go:build cgo

package tffarray

import (
	"math"
	"reflect"

	"github.com/tfplasma/tfplasma/go/plasma"
)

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
