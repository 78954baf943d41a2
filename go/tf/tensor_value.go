package tf

// #include "shim.h"
//
// static void set_string(TF_TString* to, _GoString_ from) {
//   TF_TString_Copy(to, _GoStringPtr(from), _GoStringLen(from));
// }
import "C"

import (
	"math"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
)

// NewTensor copies a scalar, or nested slices or arrays whose rows are equally long. Elements are
// sized numbers, bools or strings: int and uint have no DataType.
func NewTensor(value any) (*Tensor, error) {
	root := reflect.ValueOf(value)
	dtype, shape, err := describe(root)
	if err != nil {
		return nil, err
	}
	if !root.CanAddr() && root.Kind() != reflect.Slice {
		addressable := reflect.New(root.Type()).Elem()
		addressable.Set(root)
		root = addressable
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

// describe takes each size from the first row.
func describe(value reflect.Value) (DataType, []int64, error) {
	if !value.IsValid() {
		return 0, nil, invalid("cannot make a tensor of nil")
	}
	var shape []int64
	for len(shape) <= maxRank && (value.Kind() == reflect.Slice || value.Kind() == reflect.Array) {
		shape = append(shape, int64(value.Len()))
		if value.Len() > 0 {
			value = value.Index(0)
		} else {
			value = reflect.Zero(value.Type().Elem())
		}
	}
	dtype, ok := dtypeOfKind(value.Kind())
	if !ok {
		return 0, nil, invalid("unsupported type %s: a tensor holds sized numbers, bools or strings", value.Type())
	}
	return dtype, shape, nil
}

func eachRow(value reflect.Value, shape []int64, visit func(first unsafe.Pointer, count int)) error {
	if len(shape) == 0 {
		visit(value.Addr().UnsafePointer(), 1)
		return nil
	}
	if int64(value.Len()) != shape[0] {
		return invalid("mismatched slice lengths: %d and %d", shape[0], value.Len())
	}
	if len(shape) == 1 && shape[0] > 0 {
		visit(value.Index(0).Addr().UnsafePointer(), value.Len())
		return nil
	}
	for i := range value.Len() {
		if err := eachRow(value.Index(i), shape[1:], visit); err != nil {
			return err
		}
	}
	return nil
}

// Value copies the tensor into a scalar or nested slices: a [][]float32 for a matrix of Float.
// Half and Bfloat16 become float32, and other types that Go lacks their bits. It returns nil for a
// closed tensor, a Resource or a Variant.
func (t *Tensor) Value() (value any) {
	_ = t.use(func() error {
		if flat := t.flatCopy(); flat.IsValid() {
			value = nest(flat, t.shape)
		}
		return nil
	})
	return value
}

func (t *Tensor) flatCopy() reflect.Value {
	count, stored := elementCount(t.shape), t.dtype.info().stored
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
	texts, memory := make([]string, elementCount(t.shape)), t.memory.bytes()
	for i := range texts {
		element := (*C.TF_TString)(unsafe.Pointer(&memory[i*C.sizeof_TF_TString]))
		data := unsafe.Pointer(C.TF_TString_GetDataPointer(element))
		texts[i] = string(unsafe.Slice((*byte)(data), C.TF_TString_GetSize(element)))
	}
	return texts
}

// nest groups flat into rows, from the innermost dimension out. It gives nil for an empty tensor
// with more rows than memory could hold.
func nest(flat reflect.Value, shape []int64) any {
	if empty := slices.Index(shape, 0); empty > 0 && elementCount(shape[:empty]) > math.MaxInt32 {
		return nil
	}
	for axis, size := range slices.Backward(shape) {
		count, width := elementCount(shape[:axis]), int(size)
		rows := reflect.MakeSlice(reflect.SliceOf(flat.Type()), count, count)
		for i := range count {
			rows.Index(i).Set(flat.Slice3(i*width, (i+1)*width, (i+1)*width))
		}
		flat = rows
	}
	return flat.Index(0).Interface()
}
