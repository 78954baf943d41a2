package plasma

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// A Tensor is a typed, row-major view of memory: the caller's, or an Object's.
type Tensor struct {
	dtype DType
	shape []int64
	bytes []byte
	owner *Object // Set if bytes lie in the store.
}

// NewTensor views values, without copying them. No shape means a scalar.
func NewTensor[T Scalar](values []T, shape ...int64) (Tensor, error) {
	return TensorFromBytes(dtypeOf[T](), reinterpret[byte](values), shape...)
}

// NewStringTensor copies values. No shape means a scalar.
func NewStringTensor(values []string, shape ...int64) (Tensor, error) {
	tableSize, err := layout.ByteSize(layout.String, shape)
	if err == nil && tableSize != 8*int64(len(values)) {
		err = status.Errorf(status.InvalidArgument, "shape %v does not fit %d strings", shape, len(values))
	}
	if err != nil {
		return Tensor{}, err
	}
	return TensorFromBytes(String, layout.EncodeStrings(values), shape...)
}

// TensorFromBytes views little-endian elements, without copying them.
func TensorFromBytes(dtype DType, bytes []byte, shape ...int64) (Tensor, error) {
	t := Tensor{dtype: dtype, shape: slices.Clone(shape), bytes: bytes}
	if err := t.spec().Check(); err != nil {
		return Tensor{}, err
	}
	return t, nil
}

// DType returns the type of the elements.
func (t Tensor) DType() DType { return t.dtype }

// Shape returns the size of each dimension.
func (t Tensor) Shape() []int64 { return slices.Clone(t.shape) }

// Bytes returns the tensor's memory, with no copy.
func (t Tensor) Bytes() []byte { return t.bytes }

// InStore reports whether the tensor views the store's memory.
func (t Tensor) InStore() bool { return t.owner != nil }

// Retain keeps the tensor's memory valid, past the Release of its Object or Element, until release
// is called. It fails if the memory has already gone back to the store.
func (t Tensor) Retain() (release func(), err error) {
	if t.owner == nil {
		return func() {}, nil
	}
	if !t.owner.retain() {
		return nil, status.Errorf(status.InvalidArgument, "the tensor's object or element was released")
	}
	return sync.OnceFunc(t.owner.drop), nil
}

// Strings copies out the elements of a String tensor.
func (t Tensor) Strings() ([]string, error) {
	if err := t.expect(String); err != nil {
		return nil, err
	}
	return layout.DecodeStrings(t.bytes, t.shape)
}

// Values returns the tensor's elements, with no copy.
// Those of an Object are read-only, and dangle once it is released.
func Values[T Scalar](t Tensor) ([]T, error) {
	if err := t.expect(dtypeOf[T]()); err != nil {
		return nil, err
	}
	if uintptr(unsafe.Pointer(unsafe.SliceData(t.bytes)))%unsafe.Alignof(*new(T)) != 0 {
		return nil, status.Errorf(status.InvalidArgument, "the tensor's bytes are not aligned for %s", t.dtype)
	}
	return reinterpret[T](t.bytes), nil
}

func (t Tensor) expect(dtype DType) error {
	if t.dtype != dtype {
		return status.Errorf(status.InvalidArgument, "the tensor holds %s, not %s", t.dtype, dtype)
	}
	return nil
}

func (t Tensor) spec() layout.Tensor {
	return layout.Tensor{DType: layout.DType(t.dtype), Shape: t.shape, Size: int64(len(t.bytes))}
}

func reinterpret[To, From Scalar](values []From) []To {
	if len(values) == 0 {
		return nil
	}
	size := uintptr(len(values)) * unsafe.Sizeof(values[0])
	return unsafe.Slice((*To)(unsafe.Pointer(&values[0])), size/unsafe.Sizeof(*new(To)))
}
