package nested

import "math"

// Go has no 16-bit floats, so nested slices hold them as float32, which represents each of them exactly.

// WidenBFloat16 returns the bfloat16 that has these bits.
func WidenBFloat16(bits uint16) float32 { return math.Float32frombits(uint32(bits) << 16) }

// WidenFloat16 returns the float16 that has these bits.
func WidenFloat16(bits uint16) float32 {
	sign, magnitude := uint32(bits&0x8000)<<16, uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 { // It is an infinity or a NaN.
		return math.Float32frombits(sign | 0x7f800000 | magnitude)
	}
	return math.Float32frombits(sign|magnitude) * 0x1p112 // The exponents' biases are 127 and 15.
}
