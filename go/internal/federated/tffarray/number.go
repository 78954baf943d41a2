package tffarray

import (
	"math"
	"reflect"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// A number is a Go value of any numeric type. Its floating-point form is the nearest that there is. It also has an
// exact integer form if isWhole.
type number struct {
	float complex128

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
		n = number{float: complex(v.Float(), 0)}
	case v.CanComplex():
		n = number{float: v.Complex()}
	default:
		return n, false
	}
	if n.isWhole {
		size := float64(n.magnitude)
		if n.float = complex(size, 0); n.negative {
			n.float = complex(-size, 0)
		}
	} else if size := math.Abs(real(n.float)); imag(n.float) == 0 && size < 0x1p64 && size == math.Trunc(size) {
		n.isWhole, n.negative, n.magnitude = true, real(n.float) < 0, uint64(size)
	}
	return n, true
}

// appendTo adds the number to a tensor's bytes, and reports whether the dtype can hold it. A floating-point dtype
// rounds it.
func (n number) appendTo(content []byte, dtype plasma.DType, info dtypeInfo) (_ []byte, fits bool) {
	if info.kind == signedKind || info.kind == unsignedKind {
		bits := n.magnitude
		if n.negative {
			bits = -bits
		}
		readsNegative := info.kind == signedKind && int64(bits) < 0
		return info.appendBits(content, bits), n.isWhole && info.extend(bits) == bits && readsNegative == n.negative
	}
	bits, fits := floatBits(real(n.float), dtype)
	if content = info.appendBits(content, bits); info.kind == floatKind {
		return content, fits && imag(n.float) == 0
	}
	bits, alsoFits := floatBits(imag(n.float), dtype)
	return info.appendBits(content, bits), fits && alsoFits
}

// floatBits encodes the nearest value that the dtype has. It reports false for a finite value that would become
// infinite.
func floatBits(value float64, dtype plasma.DType) (_ uint64, fits bool) {
	switch dtype {
	case plasma.Float64, plasma.Complex128:
		return math.Float64bits(value), true
	case plasma.BFloat16:
		return floatFormat{exponentBits: 8, fractionBits: 7}.encode(value)
	case plasma.Float16:
		return floatFormat{exponentBits: 5, fractionBits: 10}.encode(value)
	}
	return floatFormat{exponentBits: 8, fractionBits: 23}.encode(value)
}

// A floatFormat is an IEEE 754 binary format that is narrower than float64.
type floatFormat struct{ exponentBits, fractionBits int }

// encode is floatBits for this format. A value halfway between two goes to the even one.
func (f floatFormat) encode(value float64) (_ uint64, fits bool) {
	sign := math.Float64bits(value) >> 63 << (f.exponentBits + f.fractionBits)
	infinity := (uint64(1)<<f.exponentBits - 1) << f.fractionBits
	switch {
	case value == 0:
		return sign, true
	case math.IsInf(value, 0):
		return sign | infinity, true
	case math.IsNaN(value):
		return sign | infinity | 1<<(f.fractionBits-1), true
	}
	leastExponent := 2 - 1<<(f.exponentBits-1) // Subnormal numbers share it.
	exponent := max(math.Ilogb(value), leastExponent)
	significand := uint64(math.RoundToEven(math.Ldexp(math.Abs(value), f.fractionBits-exponent)))
	// The significand's leading one adds 1 to the exponent's field, and 2 if rounding has carried.
	magnitude := uint64(exponent-leastExponent)<<f.fractionBits + significand
	return sign | magnitude, magnitude < infinity
}
