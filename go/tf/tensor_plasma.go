//go:build cgo

package tf

import (
	"runtime"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// alignment is what TensorFlow requires of a tensor's address. It aborts the process otherwise.
const alignment = 64

// FromPlasma returns a tensor over source's memory in the store, with no copy. The result holds that
// memory until it is closed and TensorFlow has finished with it, so source's Object or Element may be
// released at once. No kernel overwrites it: a graph with an op such as InplaceUpdate is fed a copy.
//
// It copies strings, and tensors that are not in a store or not 64-byte aligned there. It fails with
// InvalidArgument if source has been released, or its strings are malformed.
func FromPlasma(source plasma.Tensor) (*Tensor, error) { return fromPlasma(source, false) }

// fromPlasma with borrowsAny also avoids the copy for memory outside a store, such as a Go slice.
func fromPlasma(source plasma.Tensor, borrowsAny bool) (*Tensor, error) {
	release, err := source.Retain()
	if err != nil {
		return nil, invalid("%w", err)
	}
	dtype, shape, bytes := DataType(source.DType()), source.Shape(), source.Bytes()
	aligned := uintptr(unsafe.Pointer(unsafe.SliceData(bytes)))%alignment == 0
	if (source.InStore() || borrowsAny) && aligned && len(bytes) > 0 && dtype != String {
		var pinner runtime.Pinner
		pinner.Pin(&bytes[0])
		endRetain := release
		release = func() {
			pinner.Unpin()
			endRetain()
		}
		c, err := newCTensor(dtype, shape, bytes)
		if err != nil {
			release()
			return nil, err
		}
		return adopt(tensorMemory{c, release}), nil
	}
	defer release()
	return build(dtype, shape, func(memory []byte) error {
		if dtype != String {
			memcopy.Copy(memory, bytes)
			return nil
		}
		texts, err := source.Strings()
		if err != nil {
			return invalid("%w", err)
		}
		setStrings(memory, texts)
		return nil
	})
}

// ToPlasma returns the tensor in the form that package plasma's clients write. Strings are copied,
// and any other type is a view like that of Values, which package plasma refuses once the tensor is closed. It fails if
// the tensor is closed, or if a store cannot hold its type.
func (t *Tensor) ToPlasma() (converted plasma.Tensor, err error) {
	if t.DataType() == String {
		err = t.use(func() (err error) {
			converted, err = plasma.NewStringTensor(t.strings(), t.shape...)
			return err
		})
		return converted, err
	}
	bytes, err := t.Bytes()
	if err != nil {
		return plasma.Tensor{}, err
	}
	converted, err = plasma.TensorFromBytes(plasma.DType(t.dtype), bytes, t.Shape()...)
	return converted.BorrowedFrom(t.retain), err
}
