// Package npy reads and writes the header of NumPy's .npy files, for arrays of numbers, bools, text and times.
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
	// Magic begins every .npy file.
	Magic         = "\x93NUMPY"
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
	textCode   = regexp.MustCompile(`^([SUV])([1-9]\d{0,7})$`)
	timeCode   = regexp.MustCompile(`^[Mm]8(\[\w+\])?$`)
)

// A Header describes the elements that follow it.
type Header struct {
	layout.Tensor
	BigEndian bool
	// NumPyDType is set, in place of DType, for text and times, which no tensor can hold.
	NumPyDType string
}

// ReadHeader reads a .npy file's header, and leaves r at the first element. It fails if the header is
// damaged, or the array holds records or Python objects.
func ReadHeader(r io.Reader) (Header, error) {
	text, err := readText(r)
	if err != nil {
		return Header{}, err
	}
	descr := descrField.FindStringSubmatch(text)
	order := orderField.FindStringSubmatch(text)
	shape := shapeField.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return Header{}, errors.New("its header is damaged, or describes an array of records")
	}
	h := Header{Tensor: layout.Tensor{ColumnMajor: order[1] == "True"}, BigEndian: descr[1] == ">"}
	for dtype, code := range codes {
		if code == descr[2] {
			h.DType = dtype
		}
	}
	itemSize := textOrTimeSize(descr[2])
	if h.DType == 0 && itemSize == 0 {
		return Header{}, fmt.Errorf("its dtype %q is not a number or a bool, nor text or a time", descr[1]+descr[2])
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
	h.NumPyDType = descr[1] + descr[2]
	h.Size, err = layout.ByteSize(layout.Uint8, append([]int64{itemSize}, h.Shape...))
	return h, err
}

// textOrTimeSize returns the size of an item with this code, or 0 if it is neither text nor a time.
func textOrTimeSize(code string) int64 {
	if timeCode.MatchString(code) {
		return 8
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
	if version := opening[len(Magic)]; version == 1 {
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

// Normalize makes the elements that followed the header little-endian and row-major, in place. It leaves text and
// times as they are.
func (h Header) Normalize(elements []byte) {
	if h.NumPyDType != "" {
		return
	}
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

// EncodeHeader returns the header for an array whose elements are little-endian and row-major. It fails
// for a dtype that a .npy file cannot hold.
func EncodeHeader(dtype layout.DType, shape []int64) ([]byte, error) {
	code, ok := codes[dtype]
	if !ok {
		return nil, fmt.Errorf("a .npy file cannot hold %s", dtype)
	}
	return encodeHeader("<"+code, "False", shape), nil
}

// PythonValue describes an array of text or times as Python's put does.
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
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", descr, fortranOrder, &sizes)
	const prefixSize, alignment = len(Magic) + 4, 64
	text += strings.Repeat(" ", -(prefixSize+len(text)+1)&(alignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(Magic+"\x01\x00"), uint16(len(text))), text...)
}
