package tf

// #include "shim.h"
import "C"

import (
	"bytes"
	"strings"
	"unsafe"
)

// cStrings owns copies of strings for C, and keeps the first error.
type cStrings struct {
	copies []*C.char
	err    error
}

// add returns a C copy of text. what names the text in the error, if it has a zero byte.
func (s *cStrings) add(what, text string) *C.char {
	if s.err == nil && strings.ContainsRune(text, 0) {
		s.err = invalid("%s %q has a zero byte in it", what, text)
	}
	s.copies = append(s.copies, C.CString(text))
	return s.copies[len(s.copies)-1]
}

func (s *cStrings) free() {
	for _, text := range s.copies {
		C.free(unsafe.Pointer(text))
	}
}

// takeBuffer copies a buffer's bytes, and deletes it.
func takeBuffer(buffer *C.TF_Buffer) []byte {
	defer C.TF_DeleteBuffer(buffer)
	return bytes.Clone(unsafe.Slice((*byte)(buffer.data), buffer.length))
}

// readBuffer returns what fill writes.
func readBuffer(fill func(*C.TF_Buffer, *C.TF_Status)) ([]byte, error) {
	buffer := C.TF_NewBuffer()
	err := call(func(status *C.TF_Status) { fill(buffer, status) })
	return takeBuffer(buffer), err
}

func cBytes(bytes []byte) (unsafe.Pointer, C.size_t) {
	return unsafe.Pointer(unsafe.SliceData(bytes)), C.size_t(len(bytes))
}

func cDims(dims []int64) *C.int64_t { return (*C.int64_t)(unsafe.SliceData(dims)) }
