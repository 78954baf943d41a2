// Package npy reads and writes the header of NumPy's .npy files, for any array that holds no Python objects.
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
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	// Magic begins every .npy file.
	Magic         = "\x93NUMPY"
	maxHeaderSize = 1 << 16
)

var codes = map[wire.DType]string{
	wire.Bool: "b1", wire.Int8: "i1", wire.Int16: "i2", wire.Int32: "i4", wire.Int64: "i8",
	wire.Uint8: "u1", wire.Uint16: "u2", wire.Uint32: "u4", wire.Uint64: "u8",
	wire.Float16: "f2", wire.Float32: "f4", wire.Float64: "f8", wire.Complex64: "c8", wire.Complex128: "c16",
}

var (
	descrField = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]([<>|=]?)([^'"]*)['"]`)
	orderField = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeField = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
	textCode   = regexp.MustCompile(`^([SUV])([1-9]\d{0,7})$`)
	timeCode   = regexp.MustCompile(`^[Mm]8(\[\w+\])?$`)
)

// A Header describes the elements that follow it.
type Header struct {
	layout.Tensor
	BigEndian bool
	// NumPyDType is set, in place of DType, for text, times, records and the longest floats, which no tensor can
	// hold.
	NumPyDType string
}

// ReadHeader reads a .npy file's header, and leaves r at the first element. It fails if the header is
// damaged, or the array holds Python objects.
func ReadHeader(r io.Reader) (Header, error) {
	text, err := readText(r)
	if err != nil {
		return Header{}, err
	}
	fields, itemSize, text, err := cutRecords(text)
	if err != nil {
		return Header{}, err
	}
	descr := descrField.FindStringSubmatch(text)
	order := orderField.FindStringSubmatch(text)
	shape := shapeField.FindStringSubmatch(text)
	if descr == nil && fields == "" || order == nil || shape == nil {
		return Header{}, errors.New("its header is damaged")
	}
	h := Header{Tensor: layout.Tensor{ColumnMajor: order[1] == "True"}, NumPyDType: fields}
	if fields == "" {
		if h.BigEndian, h.DType = descr[1] == ">", dtypeOf(descr[2]); h.DType == 0 {
			h.NumPyDType, itemSize = descr[1]+descr[2], sizeWithoutTensor(descr[2])
		}
	}
	if h.DType == 0 && itemSize == 0 {
		return Header{}, fmt.Errorf("its dtype %q is not a number or a bool, nor text or a time", h.NumPyDType)
	}
	for field := range strings.FieldsSeq(strings.NewReplacer(",", " ", "L", "").Replace(shape[1])) {
		size, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return Header{}, fmt.Errorf("its shape %q is damaged", shape[1])
		}
		h.Shape = append(h.Shape, size)
	}
	if h.DType != 0 {
		h.Size, err = layout.ByteSize(h.DType, h.Shape)
		return h, err
	}
	h.Size, err = layout.ByteSize(wire.Uint8, append([]int64{itemSize}, h.Shape...))
	return h, err
}

// dtypeOf returns the tensors' dtype for a code such as "f4", or 0 if there is none.
func dtypeOf(code string) wire.DType {
	for dtype, its := range codes {
		if its == code {
			return dtype
		}
	}
	return 0
}

// sizeWithoutTensor returns the size of an item whose code has no dtypeOf, or 0 if the code is unknown.
func sizeWithoutTensor(code string) int64 {
	switch {
	case timeCode.MatchString(code):
		return 8
	case code == "f16":
		return 16
	case code == "c32":
		return 32
	}
	match := textCode.FindStringSubmatch(code)
	if match == nil {
		return 0
	}
	length, _ := strconv.ParseInt(match[2], 10, 64) // The pattern allows only a few digits.
	if match[1] == "U" {
		return 4 * length
	}
	return length
}

func readText(r io.Reader) (string, error) {
	var opening [len(Magic) + 2]byte
	if _, err := io.ReadFull(r, opening[:]); err != nil || string(opening[:len(Magic)]) != Magic {
		return "", errors.New("it is not a .npy file")
	}
	var length [4]byte
	width := len(length)
	version := opening[len(Magic)]
	if version == 1 {
		width = 2
	}
	_, err := io.ReadFull(r, length[:width])
	if size := binary.LittleEndian.Uint32(length[:]); err == nil && size <= maxHeaderSize {
		text := make([]byte, size)
		if _, err := io.ReadFull(r, text); err == nil {
			return decodeText(text, version), nil
		}
	}
	return "", errors.New("its header is cut short, or too long")
}

// decodeText returns a header as UTF-8. Before version 3 it is Latin-1, whose bytes are the first 256 code points.
func decodeText(text []byte, version byte) string {
	if version >= 3 {
		return string(text)
	}
	var decoded strings.Builder
	for _, b := range text {
		decoded.WriteRune(rune(b))
	}
	return decoded.String()
}

// Normalize makes the elements that followed the header little-endian and row-major, in place. It leaves those of a
// NumPyDType as they are.
func (h Header) Normalize(elements []byte) {
	if h.NumPyDType != "" {
		return
	}
	if width := int(h.DType.ItemSize()); h.BigEndian {
		if h.DType == wire.Complex64 || h.DType == wire.Complex128 {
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

// EncodeHeader returns the header for an array whose elements are little-endian and row-major. It fails
// for a dtype that a .npy file cannot hold.
func EncodeHeader(dtype wire.DType, shape []int64) ([]byte, error) {
	code, ok := codes[dtype]
	if !ok {
		return nil, fmt.Errorf("a .npy file cannot hold %s", dtype)
	}
	return encodeHeader("<"+code, "False", shape), nil
}

// PythonValue describes an array of a NumPyDType as Python's put does.
func (h Header) PythonValue() layout.PythonValue {
	order := "C"
	if h.ColumnMajor {
		order = "F"
	}
	shape := append([]int64{}, h.Shape...) // A scalar's must not be nil, which JSON writes as null.
	return layout.PythonValue{Kind: "array", Sizes: []int64{h.Size}, DType: h.NumPyDType, Shape: shape, Order: order}
}

// EncodePythonHeader returns the header for an array that Python has put as a value.
func EncodePythonHeader(array layout.PythonValue) []byte {
	if array.Order == "F" {
		return encodeHeader(array.DType, "True", array.Shape)
	}
	return encodeHeader(array.DType, "False", array.Shape)
}

func encodeHeader(descr, fortranOrder string, shape []int64) []byte {
	var sizes strings.Builder
	for _, size := range shape {
		fmt.Fprintf(&sizes, "%d,", size)
	}
	prefix, lengthSize := Magic+"\x01\x00", 2
	if strings.HasPrefix(descr, "[") { // The names of fields need version 3, which is UTF-8.
		prefix, lengthSize = Magic+"\x03\x00", 4
	} else {
		descr = "'" + descr + "'"
	}
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': (%s), }", descr, fortranOrder, &sizes)
	const alignment = 64
	text += strings.Repeat(" ", -(len(prefix)+lengthSize+len(text)+1)&(alignment-1)) + "\n"
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(text)))[:lengthSize]
	return slices.Concat([]byte(prefix), length, []byte(text))
}
