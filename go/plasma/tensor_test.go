package plasma_test

import (
	"testing"
	"unsafe"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func tensorsOf(t *testing.T, client *plasma.Client, id plasma.ObjectID) []plasma.Tensor {
	tensors := check.Must(get(t, client, id).Tensors())
	return tensors
}

func fillInPlace[T plasma.Scalar](t *testing.T, client *plasma.Client, name string, want ...T) {
	id := plasma.NewObjectID()
	draft, values, err := plasma.CreateTensor[T](t.Context(), client, id, 1, int64(len(want)))
	check.OK(t, err)
	copy(values, want)
	check.OK(t, draft.Seal(t.Context()))

	tensor := tensorsOf(t, client, id)[0]
	check.Equal(t, tensor.DType().String(), name)
	check.Equal(t, tensor.Shape(), []int64{1, int64(len(want))})
	got := check.Must(plasma.Values[T](tensor))
	check.Equal(t, got, want)
	check.Equal(t, uintptr(unsafe.Pointer(&got[0]))%64, 0)
	check.Equal(t, unsafe.Pointer(&got[0]) == unsafe.Pointer(&tensorsOf(t, client, id)[0].Bytes()[0]), true)
}

func TestEveryElementTypeIsFilledAndReadInPlace(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	fillInPlace(t, client, "bool", true, false)
	fillInPlace[int8](t, client, "int8", -1, 2)
	fillInPlace[int16](t, client, "int16", -1, 2)
	fillInPlace[int32](t, client, "int32", -1, 2)
	fillInPlace[int64](t, client, "int64", -1, 2)
	fillInPlace[uint8](t, client, "uint8", 1, 2)
	fillInPlace[uint16](t, client, "uint16", 1, 2)
	fillInPlace[uint32](t, client, "uint32", 1, 2)
	fillInPlace[uint64](t, client, "uint64", 1, 2)
	fillInPlace[float32](t, client, "float32", 1.5, 2)
	fillInPlace(t, client, "float64", 1.5, 2)
	fillInPlace[complex64](t, client, "complex64", 1i, 2)
	fillInPlace(t, client, "complex128", 1i, 2)
}

func TestAListKeepsItsTypesAndShapes(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	scalar := check.Must(plasma.NewTensor([]int8{5}))
	empty := check.Must(plasma.NewTensor([]float64{}, 0, 3))
	words := check.Must(plasma.NewStringTensor([]string{"a", ""}, 2))
	check.OK(t, client.PutTensors(t.Context(), a, []plasma.Tensor{scalar, empty, words}))

	got := tensorsOf(t, client, a)
	check.Equal(t, got[0].Bytes(), []byte{5})
	check.Equal(t, got[1].Shape(), []int64{0, 3})
	strings := check.Must(got[2].Strings())
	check.Equal(t, strings, []string{"a", ""})
}

func TestTensorMistakesNameTheCause(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	_, err := plasma.NewTensor([]int32{1, 2, 3}, 2, 2)
	check.Fails(t, err, plasma.ErrInvalid, "[2 2]")
	_, err = plasma.NewStringTensor([]string{"a", "b"}, 1)
	check.Fails(t, err, plasma.ErrInvalid, "2 strings")
	tensor := check.Must(plasma.NewTensor([]int32{1}))
	_, err = plasma.Values[float32](tensor)
	check.Fails(t, err, plasma.ErrInvalid, "int32, not float32")
	check.Fails(t, client.PutTensor(t.Context(), a, plasma.Tensor{}), plasma.ErrInvalid)

	check.OK(t, client.Put(t.Context(), a, []byte("raw"), nil))
	object := get(t, client, a)
	_, err = object.Tensors()
	check.Fails(t, err, plasma.ErrInvalid, "does not hold tensors")
	object.Release()
	_, err = object.Tensors()
	check.Fails(t, err, plasma.ErrInvalid, "released")
}

func TestHalvesAreReadAsTheirBits(t *testing.T) {
	for _, dtype := range []plasma.DType{plasma.Float16, plasma.BFloat16} {
		half := must(plasma.TensorFromBytes(dtype, []byte{0x00, 0x3C}))
		check.Equal(t, must(plasma.Values[uint16](half)), []uint16{0x3C00})
		check.Fails(t, check.ErrorOf(plasma.Values[int16](half)), plasma.ErrInvalid, dtype.String())
	}
	check.Fails(t, check.ErrorOf(plasma.Values[uint16](vector[int16](1))), plasma.ErrInvalid, "int16")
}
