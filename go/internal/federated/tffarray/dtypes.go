// Package tffarray makes the tensors of TensorFlow Federated (TFF). It converts them to and from Go values and
// TFF's Array message, and casts them.
package tffarray

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/plasma"
)

type dtypeKind int

const (
	boolKind dtypeKind = iota + 1
	stringKind
	signedKind
	unsignedKind
	floatKind
	complexKind
)

type dtypeInfo struct {
	kind dtypeKind
	// width is the size of one number in bytes. A complex element is two numbers.
	width int
	// list is the field of an Array message that lists elements of this dtype.
	list protowire.Number
}

// dtypes describes the sixteen dtypes that TFF supports.
var dtypes = map[plasma.DType]dtypeInfo{
	plasma.Bool: {boolKind, 1, 3}, plasma.String: {stringKind, 0, 17},
	plasma.Int8: {signedKind, 1, 4}, plasma.Int16: {signedKind, 2, 5},
	plasma.Int32: {signedKind, 4, 6}, plasma.Int64: {signedKind, 8, 7},
	plasma.Uint8: {unsignedKind, 1, 8}, plasma.Uint16: {unsignedKind, 2, 9},
	plasma.Uint32: {unsignedKind, 4, 10}, plasma.Uint64: {unsignedKind, 8, 11},
	plasma.Float16: {floatKind, 2, 12}, plasma.BFloat16: {floatKind, 2, 19},
	plasma.Float32: {floatKind, 4, 13}, plasma.Float64: {floatKind, 8, 14},
	plasma.Complex64: {complexKind, 4, 15}, plasma.Complex128: {complexKind, 8, 16},
}

// DTypeNamed returns the dtype that TFF's notation calls by that name, or 0.
func DTypeNamed(name string) plasma.DType {
	for dtype := range dtypes {
		if name == dtype.String() || name == "str" && dtype == plasma.String {
			return dtype
		}
	}
	return 0
}

func invalid(format string, args ...any) error { return tfcode.InvalidArgument.Errorf(format, args...) }

func infoOf(dtype plasma.DType) (dtypeInfo, error) {
	info, known := dtypes[dtype]
	if !known {
		return info, invalid("TFF has no tensors of %v", dtype)
	}
	return info, nil
}

// appendBits adds one number to a tensor's bytes.
func (d dtypeInfo) appendBits(content []byte, bits uint64) []byte {
	for i := range d.width {
		content = append(content, byte(bits>>(8*i)))
	}
	return content
}

// extend widens the low bits of a number to 64 bits, and keeps the sign of a signed integer.
func (d dtypeInfo) extend(bits uint64) uint64 {
	spare := 64 - 8*d.width
	if d.kind == signedKind {
		return uint64(int64(bits) << spare >> spare)
	}
	return bits << spare >> spare
}
