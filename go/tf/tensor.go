package tf

// #include "shim.h"
import "C"

import (
	"io"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Tensor is an array in TensorFlow's memory, or in a store's.
//
// Close frees it at once. Otherwise the garbage collector frees it, but perhaps much later, because the
// collector knows nothing of the tensor's size or of the object that it holds. Once Values or Bytes has
// been called, only Close frees it.
type Tensor struct {
	dtype   DataType
	cleanup runtime.Cleanup

	mutex  sync.RWMutex
	memory tensorMemory // Empty once closed.
	shape  []int64
}

// adopt returns a Tensor that owns memory.
func adopt(memory tensorMemory) *Tensor {
	t := &Tensor{dtype: DataType(C.TF_TensorType(memory.c)), memory: memory}
	t.shape = make([]int64, C.TF_NumDims(memory.c))
	for i := range t.shape {
		t.shape[i] = int64(C.TF_Dim(memory.c, C.int(i)))
	}
	// Freeing may wait on a store, and must not hold up other cleanups.
	t.cleanup = runtime.AddCleanup(t, func(memory tensorMemory) { go memory.free() }, memory)
	return t
}

// newCTensor makes a C tensor that borrows data, or that allocates its memory if data is nil.
func newCTensor(dtype DataType, shape []int64, data []byte) (c *C.TF_Tensor, err error) {
	if dtype.info().stored == nil {
		return nil, invalid("cannot make a tensor of type %s", dtype)
	}
	if err := checkDims(shape); err != nil {
		return nil, err
	}
	pointer, size := cBytes(data)
	err = call(func(status *C.TF_Status) {
		c = C.tfgo_new_tensor(C.TF_DataType(dtype), cDims(shape), C.int(len(shape)), pointer, size, status)
	})
	return c, err
}

// build allocates a tensor, and calls fill to set its memory.
func build(dtype DataType, shape []int64, fill func(memory []byte) error) (*Tensor, error) {
	c, err := newCTensor(dtype, shape, nil)
	if err != nil {
		return nil, err
	}
	memory := tensorMemory{c: c}
	if err := fill(memory.bytes()); err != nil {
		memory.free()
		return nil, err
	}
	return adopt(memory), nil
}

// Zeros makes a tensor of that type and shape, full of zeros or empty strings. Values and Bytes can
// fill it in place. It fails with InvalidArgument for Resource, Variant or a negative or enormous size,
// and with ResourceExhausted if there is no memory.
func Zeros(dtype DataType, shape ...int64) (*Tensor, error) {
	return build(dtype, shape, func(memory []byte) error {
		clear(memory)
		return nil
	})
}

// ReadTensor makes a tensor of that type and shape from r, which has the bytes that WriteContentsTo
// wrote. It fails as Zeros does, and with InvalidArgument for strings or if r gives too few bytes.
func ReadTensor(dataType DataType, shape []int64, r io.Reader) (*Tensor, error) {
	if err := dataType.checkPlain(); err != nil {
		return nil, err
	}
	if r == nil {
		return nil, invalid("the reader is nil")
	}
	return build(dataType, shape, func(memory []byte) error {
		if count, err := io.ReadFull(r, memory); err != nil {
			return invalid("read %d of a tensor's %d bytes: %w", count, len(memory), err)
		}
		return nil
	})
}

// use calls f while the tensor can be neither closed nor reshaped.
func (t *Tensor) use(f func() error) error {
	if t == nil {
		return invalid("the tensor is nil")
	}
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	if t.memory.c == nil {
		return FailedPrecondition.Errorf("the tensor is closed")
	}
	return f()
}

// retain keeps the tensor's memory until release is called, even if the tensor is closed meanwhile.
func (t *Tensor) retain() (release func(), err error) {
	err = t.use(func() error {
		// A sweep may call release, so release must not sweep.
		shared := C.tfgo_share(t.memory.c)
		release = func() { C.TF_DeleteTensor(shared) }
		return nil
	})
	return release, err
}

// DataType returns the type of the elements.
func (t *Tensor) DataType() DataType {
	if t == nil {
		return 0
	}
	return t.dtype
}

// Shape returns the size of each dimension.
func (t *Tensor) Shape() []int64 {
	if t == nil {
		return nil
	}
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return slices.Clone(t.shape)
}

// Reshape gives the tensor newShape. It fails with InvalidArgument if the number of elements differs,
// and with FailedPrecondition if the tensor is closed.
func (t *Tensor) Reshape(newShape []int64) error {
	if t == nil {
		return invalid("the tensor is nil")
	}
	if err := checkDims(newShape); err != nil {
		return err
	}
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.memory.c == nil {
		return FailedPrecondition.Errorf("the tensor is closed")
	}
	err := call(func(status *C.TF_Status) {
		C.tfgo_reshape(t.memory.c, cDims(newShape), C.int(len(newShape)), status)
	})
	if err == nil {
		t.shape = append([]int64{}, newShape...)
	}
	return err
}

// WriteContentsTo writes the elements' bytes to w, and returns how many it wrote. It fails as Bytes
// does, or with w's error.
func (t *Tensor) WriteContentsTo(w io.Writer) (written int64, err error) {
	if w == nil {
		return 0, invalid("the writer is nil")
	}
	err = t.use(func() error {
		if err := t.dtype.checkPlain(); err != nil {
			return err
		}
		count, err := w.Write(t.memory.bytes())
		written = int64(count)
		return err
	})
	return written, err
}

// Bytes returns the elements' memory with no copy, under the rules of Values. It fails with
// InvalidArgument for a String, Resource or Variant, and with FailedPrecondition if the tensor is closed.
func (t *Tensor) Bytes() (view []byte, err error) {
	err = t.use(func() error {
		if err := t.dtype.checkPlain(); err != nil {
			return err
		}
		t.cleanup.Stop() // The collector cannot see who still has the view.
		view = t.memory.bytes()
		return nil
	})
	return view, err
}

// Values views a tensor's elements in row-major order, with no copy. The view is valid until Close,
// which is now the only way to free the tensor. Write only to a tensor that you made yourself, and
// before you feed it: any other may be shared with a graph or a store.
//
// Types that Go lacks are viewed as their bits: uint16 for Half and Bfloat16, for example. Values fails
// as Bytes does, and with InvalidArgument if the elements are not of type T.
func Values[T plasma.Scalar](t *Tensor) ([]T, error) {
	if t != nil && t.dtype.info().stored != reflect.TypeFor[T]() {
		return nil, invalid("the tensor holds %s, not %T", t.dtype, *new(T))
	}
	bytes, err := t.Bytes()
	return viewAs[T](bytes), err
}

func viewAs[T any](bytes []byte) []T {
	if len(bytes) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&bytes[0])), uintptr(len(bytes))/unsafe.Sizeof(*new(T)))
}

// Close frees the tensor. A run or a session that still uses its memory keeps that for as long as
// it needs. Further calls do nothing.
func (t *Tensor) Close() {
	if t == nil {
		return
	}
	t.mutex.Lock()
	memory := t.memory
	t.memory = tensorMemory{}
	t.mutex.Unlock()
	if memory.c != nil {
		t.cleanup.Stop()
		memory.free()
	}
}
