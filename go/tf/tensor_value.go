package tf

// #include "shim.h"
//
// static void set_string(TF_TString* to, _GoString_ from) {
//   TF_TString_Copy(to, _GoStringPtr(from), _GoStringLen(from));
// }
import "C"

import (
	"reflect"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/internal/tensor/nested"
)

// NewTensor copies value into a new tensor. The value is a scalar, or nested slices or arrays, of sized
// numbers, bools or strings. It fails with InvalidArgument if rows differ in length, and for any other
// type, including int and uint.
func NewTensor(value any) (*Tensor, error) {
	root := reflect.ValueOf(value)
	dtype, shape, err := describe(root)
	if err != nil {
		return nil, err
	}
	if dtype == String {
		return build(dtype, shape, func(memory []byte) error {
			return eachRow(root, shape, func(first unsafe.Pointer, count int) {
				memory = setStrings(memory, unsafe.Slice((*string)(first), count))
			})
		})
	}
	itemSize := int(dtype.info().stored.Size())
	return build(dtype, shape, func(memory []byte) error {
		return eachRow(root, shape, func(first unsafe.Pointer, count int) {
			memcopy.Copy(memory, unsafe.Slice((*byte)(first), count*itemSize))
			memory = memory[count*itemSize:]
		})
	})
}

// setStrings fills the start of a string tensor's memory, and returns the rest.
func setStrings(memory []byte, texts []string) []byte {
	for _, text := range texts {
		C.set_string((*C.TF_TString)(unsafe.Pointer(&memory[0])), text)
		memory = memory[C.sizeof_TF_TString:]
	}
	return memory
}

// describe returns the type and shape of a nested value. It measures only the first row at each level.
func describe(value reflect.Value) (DataType, []int64, error) {
	if !value.IsValid() {
		return 0, nil, invalid("cannot make a tensor of nil")
	}
	element, shape := nested.Describe(value, maxRank)
	dtype, ok := dtypeOfKind(element.Kind())
	if !ok {
		return 0, nil, invalid("unsupported type %s: a tensor holds sized numbers, bools or strings", element)
	}
	return dtype, shape, nil
}

// eachRow is nested.EachRow, with the code InvalidArgument on its error.
func eachRow(value reflect.Value, shape []int64, visit func(first unsafe.Pointer, count int)) error {
	if err := nested.EachRow(value, shape, visit); err != nil {
		return invalid("%w", err)
	}
	return nil
}

// Value copies the tensor into a scalar or nested slices: a [][]float32 for a matrix of Float.
// Half and Bfloat16 become float32, and other types that Go lacks become integers with their bits.
// It returns nil for a closed tensor, a Resource or a Variant.
func (t *Tensor) Value() (value any) {
	_ = t.use(func() error {
		if flat := t.flatCopy(); flat.IsValid() {
			value = nested.Group(flat, t.shape)
		}
		return nil
	})
	return value
}

// TypeOf returns the type of what Value returns for a tensor of type dt and that shape. It is nil if Value
// returns nil.
func TypeOf(dt DataType, shape []int64) reflect.Type {
	value := dt.info().stored
	switch {
	case value == nil:
		return nil
	case dt == Half || dt == Bfloat16:
		value = reflect.TypeFor[float32]()
	}
	for range shape {
		value = reflect.SliceOf(value)
	}
	return value
}

func (t *Tensor) flatCopy() reflect.Value {
	count, stored := nested.Count(t.shape), t.dtype.info().stored
	switch {
	case stored == nil:
		return reflect.Value{}
	case t.dtype == String:
		return reflect.ValueOf(t.strings())
	case t.dtype == Half || t.dtype == Bfloat16:
		floats := make([]float32, count)
		for i, bits := range viewAs[uint16](t.memory.bytes()) {
			floats[i] = widen(t.dtype, bits)
		}
		return reflect.ValueOf(floats)
	}
	flat := reflect.MakeSlice(reflect.SliceOf(stored), count, count)
	copy(unsafe.Slice((*byte)(flat.UnsafePointer()), count*int(stored.Size())), t.memory.bytes())
	return flat
}

func (t *Tensor) strings() []string {
	texts, memory := make([]string, nested.Count(t.shape)), t.memory.bytes()
	for i := range texts {
		element := (*C.TF_TString)(unsafe.Pointer(&memory[i*C.sizeof_TF_TString]))
		data := unsafe.Pointer(C.TF_TString_GetDataPointer(element))
		texts[i] = string(unsafe.Slice((*byte)(data), C.TF_TString_GetSize(element)))
	}
	return texts
}
