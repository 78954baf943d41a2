package layout

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

var errNotATensor = invalid("it holds a Python value that is not a tensor")

// textDType matches NumPy's dtypes for bytes and str, and gives the byte order, the kind and the length.
var textDType = regexp.MustCompile(`^([<>|])([SU])([1-9]\d{0,8})$`)

// AsTensor returns the dtype and the bytes of a tensor that has the value's shape and contents. The bytes of a number
// are contents itself, and strings are a copy. It fails with InvalidArgument unless the value is a NumPy number, or
// NumPy's bytes or str, or an array of those two.
func (v PythonValue) AsTensor(contents []byte) (wire.DType, []byte, error) {
	if v.Kind != "array" && v.Kind != "scalar" {
		return 0, nil, errNotATensor
	}
	if text := textDType.FindStringSubmatch(v.DType); text != nil {
		length, _ := strconv.ParseInt(text[3], 10, 64) // The pattern allows only small numbers.
		texts, err := v.texts(contents, length, text[2] == "U", text[1] == ">")
		return wire.String, EncodeStrings(texts), err
	}
	for number := range 256 {
		if dtype := wire.DType(number); dtype != wire.String && dtype.String() == v.DType {
			return dtype, contents, Tensor{DType: dtype, Shape: v.Shape, Size: int64(len(contents))}.Check()
		}
	}
	return 0, nil, errNotATensor
}

// texts returns an array's strings in row-major order. NumPy pads each with zeros to the same length, and keeps a str
// in UTF-32.
func (v PythonValue) texts(contents []byte, length int64, isUnicode, isBigEndian bool) ([]string, error) {
	if isUnicode {
		length *= 4
	}
	count, err := ByteSize(wire.Uint8, v.Shape)
	if size := int64(len(contents)); err != nil || size%length != 0 || size/length != count {
		return nil, invalid("its description does not match its %d bytes of text", len(contents))
	}
	texts := make([]string, count)
	for i := range count {
		item := contents[v.storedIndex(i)*length:][:length]
		if isUnicode {
			if item, err = toUTF8(item, isBigEndian); err != nil {
				return nil, err
			}
		}
		texts[i] = strings.TrimRight(string(item), "\x00")
	}
	return texts, nil
}

// storedIndex returns where the array keeps the item that has this index in row-major order.
func (v PythonValue) storedIndex(index int64) (stored int64) {
	if v.Order != "F" {
		return index
	}
	for axis := len(v.Shape) - 1; axis >= 0; axis-- {
		stored, index = stored*v.Shape[axis]+index%v.Shape[axis], index/v.Shape[axis]
	}
	return stored
}

func toUTF8(utf32 []byte, isBigEndian bool) (converted []byte, _ error) {
	for ; len(utf32) > 0; utf32 = utf32[4:] {
		char := binary.LittleEndian.Uint32(utf32)
		if isBigEndian {
			char = binary.BigEndian.Uint32(utf32)
		}
		if !utf8.ValidRune(rune(char)) {
			return nil, invalid("its text has U+%04X, which UTF-8 cannot encode", char)
		}
		converted = utf8.AppendRune(converted, rune(char))
	}
	return converted, nil
}
