package npy

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// The dtype of records is a Python list of fields, such as [('id', '<i8'), ('position', [('x', '<f4')], (2,))].
// NumPy parses it again when Python reads the array. Here it only has to give the size of one record.

var (
	recordsField = regexp.MustCompile(`^\s*\{\s*['"]descr['"]\s*:\s*(\[)`)
	token        = regexp.MustCompile(`^[\s,]*('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d+|[\[\]()])`)

	errFields = errors.New("the fields of its records are damaged, or hold Python objects")
)

// A fieldReader takes tokens from a list of fields. After the first error it gives only empty ones.
type fieldReader struct {
	rest   string
	failed bool
}

// cutRecords returns the list of fields in a header, the size of one record, and the rest of the header. The list is
// empty if the array has no records.
func cutRecords(header string) (fields string, size int64, rest string, err error) {
	match := recordsField.FindStringSubmatchIndex(header)
	if match == nil {
		return "", 0, header, nil
	}
	r := fieldReader{rest: header[match[3]:]}
	if size = r.fields(); r.failed || size == 0 {
		return "", 0, "", errFields
	}
	return header[match[2] : len(header)-len(r.rest)], size, r.rest, nil
}

func (r *fieldReader) next() string {
	match := token.FindStringSubmatch(r.rest)
	if r.failed = r.failed || match == nil; r.failed {
		return ""
	}
	r.rest = r.rest[len(match[0]):]
	return match[1]
}

func (r *fieldReader) require(holds bool) { r.failed = r.failed || !holds }

// fields reads a list whose opening bracket has been read, and returns the size of all its fields.
func (r *fieldReader) fields() (size int64) {
	for opening := r.next(); opening != "]" && !r.failed; opening = r.next() {
		r.require(opening == "(")
		size += r.field()
		r.require(size >= 0)
	}
	return size
}

func (r *fieldReader) field() int64 {
	if name := r.next(); name == "(" { // The field has a title as well as a name.
		r.next()
		r.next()
		r.require(r.next() == ")")
	}
	return r.subarraySize()
}

// subarraySize reads a type, perhaps a shape, and the parenthesis that closes them.
func (r *fieldReader) subarraySize() int64 {
	shape := []int64{r.itemSize()}
	after := r.next()
	if after == "(" {
		for text := r.next(); text != ")" && !r.failed; text = r.next() {
			dimension, err := strconv.ParseInt(text, 10, 64)
			r.require(err == nil)
			shape = append(shape, dimension)
		}
		after = r.next()
	}
	size, err := layout.ByteSize(wire.Uint8, shape)
	r.require(after == ")" && err == nil)
	return size
}

func (r *fieldReader) itemSize() int64 {
	text := r.next()
	switch text {
	case "[":
		return r.fields()
	case "(":
		return r.subarraySize()
	}
	code := strings.Trim(text, `'"<>|=`)
	if dtype := dtypeOf(code); dtype != 0 {
		return dtype.ItemSize()
	}
	size := sizeWithoutTensor(code)
	r.require(size > 0)
	return size
}
