package plasma

import (
	"cmp"
	"slices"
	"sync"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A Tensor is a typed, row-major view of memory. The memory is either the caller's or the store's.
type Tensor struct {
	dtype DType
	shape []int64
	bytes []byte
	owner *Object // It is nil unless bytes lie in the store.
	// retain is nil unless someone else frees bytes. See BorrowedFrom.
	retain func() (release func(), err error)
}

// NewTensor returns a tensor that views values, without copying them. No shape means a scalar. It fails with
// ErrInvalid if the shape does not fit the number of values.
func NewTensor[T Scalar](values []T, shape ...int64) (Tensor, error) {
	return TensorFromBytes(dtypeOf[T](), reinterpret[byte](values), shape...)
}

// NewStringTensor returns a tensor with a copy of values. No shape means a scalar. It fails with ErrInvalid
// if the shape does not fit the number of values.
func NewStringTensor(values []string, shape ...int64) (Tensor, error) {
	tableSize, err := layout.ByteSize(wire.String, shape)
	if err == nil && tableSize != 8*int64(len(values)) {
		err = wire.Errorf(wire.InvalidArgument, "shape %v does not fit %d strings", shape, len(values))
	}
	if err != nil {
		return Tensor{}, err
	}
	return TensorFromBytes(String, layout.EncodeStrings(values), shape...)
}

// TensorFromBytes returns a tensor that views little-endian values, without copying them. It fails with
// ErrInvalid if dtype is unknown, or if the shape does not fit the number of bytes.
func TensorFromBytes(dtype DType, bytes []byte, shape ...int64) (Tensor, error) {
	t := Tensor{dtype: dtype, shape: slices.Clone(shape), bytes: bytes}
	if err := t.spec().Check(); err != nil {
		return Tensor{}, err
	}
	return t, nil
}

// DType returns the type of the tensor's values.
func (t Tensor) DType() DType { return t.dtype }

// Shape returns the size of each dimension.
func (t Tensor) Shape() []int64 { return slices.Clone(t.shape) }

// Bytes returns the tensor's memory, with no copy, or nil if that has been released.
func (t Tensor) Bytes() []byte {
	if t.checkAlive() != nil {
		return nil
	}
	return t.bytes
}

// InStore reports whether the tensor views the store's memory.
func (t Tensor) InStore() bool { return t.owner != nil }

// BorrowedFrom returns the same tensor, for memory that is not the garbage collector's. Before each use of it, this
// package calls retain, which must keep the memory valid until release is called, or fail if it is gone.
func (t Tensor) BorrowedFrom(retain func() (release func(), err error)) Tensor {
	t.retain = retain
	return t
}

var errReleased = wire.Errorf(wire.InvalidArgument, "the tensor's object or element was released")

// Retain keeps the tensor's memory valid until release is called, even after the Release of its Object or
// Element. It fails with ErrInvalid if the memory has already been released.
func (t Tensor) Retain() (release func(), err error) {
	switch {
	case t.retain != nil:
		if release, err = t.retain(); err != nil {
			return nil, wire.Errorf(wire.InvalidArgument, "%w", err)
		}
		return sync.OnceFunc(release), nil
	case t.owner == nil:
		return func() {}, nil
	case t.owner.retain():
		return sync.OnceFunc(t.owner.drop), nil
	}
	return nil, errReleased
}

func (t Tensor) checkAlive() error {
	if t.owner != nil && t.owner.retained.Load() < 0 {
		return errReleased
	}
	if t.retain == nil {
		return nil
	}
	return whileRetained([]Tensor{t}, func() error { return nil })
}

// whileRetained calls use while no other goroutine can free the tensors' memory.
func whileRetained(tensors []Tensor, use func() error) error {
	for _, t := range tensors {
		release, err := t.Retain()
		if err != nil {
			return err
		}
		defer release()
	}
	return use()
}

// Strings returns a copy of the values of a String tensor. It fails with ErrInvalid for any other tensor, and for one
// that has been released.
func (t Tensor) Strings() (values []string, err error) {
	if err := t.expect(String); err != nil {
		return nil, err
	}
	err = whileRetained([]Tensor{t}, func() (err error) {
		values, err = layout.DecodeStrings(t.bytes, t.shape)
		return err
	})
	return values, err
}

// Values returns the tensor's values, with no copy. If they lie in the store they are read-only, and must not
// be used after their Object or Element is released. It fails with ErrInvalid if that has happened, if T is not
// the tensor's type, or if the bytes are not aligned for T.
//
// Go has no 16-bit floats, so for a Float16 or BFloat16 tensor T is uint16, and the values are their bits.
func Values[T Scalar](t Tensor) ([]T, error) {
	dtype := dtypeOf[T]()
	if dtype == Uint16 && (t.dtype == Float16 || t.dtype == BFloat16) {
		dtype = t.dtype
	}
	if err := cmp.Or(t.checkAlive(), t.expect(dtype)); err != nil {
		return nil, err
	}
	if uintptr(unsafe.Pointer(unsafe.SliceData(t.bytes)))%unsafe.Alignof(*new(T)) != 0 {
		return nil, wire.Errorf(wire.InvalidArgument, "the tensor's bytes are not aligned for %s", t.dtype)
	}
	return reinterpret[T](t.bytes), nil
}

func (t Tensor) expect(dtype DType) error {
	if t.dtype != dtype {
		return wire.Errorf(wire.InvalidArgument, "the tensor holds %s, not %s", t.dtype, dtype)
	}
	return nil
}

func (t Tensor) spec() layout.Tensor {
	return layout.Tensor{DType: wire.DType(t.dtype), Shape: t.shape, Size: int64(len(t.bytes))}
}

func reinterpret[To, From Scalar](values []From) []To {
	if len(values) == 0 {
		return nil
	}
	size := uintptr(len(values)) * unsafe.Sizeof(values[0])
	return unsafe.Slice((*To)(unsafe.Pointer(&values[0])), size/unsafe.Sizeof(*new(To)))
}
