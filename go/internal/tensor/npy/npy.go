// Package npy reads and writes the header of NumPy's .npy files, for arrays of numbers and bools.
package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
)

const (
	magic         = "\x93NUMPY"
	maxHeaderSize = 1 << 16
)

var codes = map[layout.DType]string{
	layout.Bool: "b1", layout.Int8: "i1", layout.Int16: "i2", layout.Int32: "i4", layout.Int64: "i8",
	layout.Uint8: "u1", layout.Uint16: "u2", layout.Uint32: "u4", layout.Uint64: "u8",
	layout.Float16: "f2", layout.Float32: "f4", layout.Float64: "f8", layout.Complex64: "c8", layout.Complex128: "c16",
}

var (
	descrField = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	orderField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeField = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

// A Header describes the elements that follow it.
type Header struct {
	layout.Tensor
	BigEndian bool
}

// ReadHeader leaves r at the first element.
func ReadHeader(r io.Reader) (Header, error) {
	text, err := readText(r)
	if err != nil {
		return Header{}, err
	}
	descr, order, shape := descrField.FindStringSubmatch(text), orderField.FindStringSubmatch(text), shapeField.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return Header{}, errors.New("its header is damaged, or describes an array of records")
	}
	h := Header{layout.Tensor{ColumnMajor: order[1] == "True"}, descr[1] == ">"}
	for dtype, code := range codes {
		if code == descr[2] {
			h.DType = dtype
		}
	}
	if h.DType == 0 {
		return Header{}, fmt.Errorf("its dtype %q is not a number or a bool", descr[1]+descr[2])
	}
	for field := range strings.FieldsSeq(strings.NewReplacer(",", " ", "L", "").Replace(shape[1])) {
		size, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return Header{}, fmt.Errorf("its shape %q is damaged", shape[1])
		}
		h.Shape = append(h.Shape, size)
	}
	h.Size, err = layout.ByteSize(h.DType, h.Shape)
	return h, err
}

func readText(r io.Reader) (string, error) {
	var opening [len(magic) + 2]byte
	if _, err := io.ReadFull(r, opening[:]); err != nil || string(opening[:len(magic)]) != magic {
		return "", errors.New("it is not a .npy file")
	}
	var length [4]byte
	width := len(length)
	if version := opening[len(magic)]; version == 1 {
		width = 2
	}
	_, err := io.ReadFull(r, length[:width])
	if size := binary.LittleEndian.Uint32(length[:]); err == nil && size <= maxHeaderSize {
		text := make([]byte, size)
		if _, err := io.ReadFull(r, text); err == nil {
			return string(text), nil
		}
	}
	return "", errors.New("its header is cut short, or too long")
}

// Normalize makes the elements that followed the header little-endian and row-major, in place.
func (h Header) Normalize(elements []byte) {
	if width := int(h.DType.ItemSize()); h.BigEndian {
		if h.DType == layout.Complex64 || h.DType == layout.Complex128 {
			width /= 2
		}
		for number := range slices.Chunk(elements, width) {
			slices.Reverse(number)
		}
	}
	if h.ColumnMajor && len(h.Shape) > 1 && h.Size > 0 {
		copy(elements, h.RowMajor(elements))
	}
}

// EncodeHeader returns what precedes little-endian, row-major elements.
func EncodeHeader(dtype layout.DType, shape []int64) ([]byte, error) {
	code, ok := codes[dtype]
	if !ok {
		return nil, fmt.Errorf("a .npy file cannot hold %s", dtype)
	}
	var sizes strings.Builder
	for _, size := range shape {
		fmt.Fprintf(&sizes, "%d,", size)
	}
	text := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", code, &sizes)
	const prefixSize, alignment = len(magic) + 4, 64
	text += strings.Repeat(" ", -(prefixSize+len(text)+1)&(alignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(text))), text...), nil
}
