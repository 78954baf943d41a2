package npy_test

import (
	"bytes"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/tensor/npy"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

// tests/operating compares with NumPy itself.
func FuzzHeader(f *testing.F) {
	f.Add([]byte("\x93NUMPY\x01\x00\x4c\x00{'descr': [('a', [('b', '<f4')], (2,))], 'fortran_order': True, " +
		"'shape': ()}"))
	f.Add([]byte("\x93NUMPY\x01\x00\x39\x00{'descr': '>c8', 'fortran_order': True, 'shape': (2, 3)}\n"))
	f.Add([]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, file []byte) {
		header, err := npy.ReadHeader(bytes.NewReader(file))
		if err != nil {
			return
		}
		if header.Size < 1<<16 {
			header.Normalize(make([]byte, header.Size))
		}
		var encoded []byte
		if header.NumPyDType == "" {
			encoded = check.Must(npy.EncodeHeader(header.DType, header.Shape))
		} else {
			encoded = npy.EncodePythonHeader(header.PythonValue())
		}
		again, err := npy.ReadHeader(bytes.NewReader(encoded))
		check.OK(t, err)
		check.Equal(t, []any{again.DType, again.Shape, len(encoded) % 64}, []any{header.DType, header.Shape, 0})
		check.Equal(t, []any{again.NumPyDType, again.Size}, []any{header.NumPyDType, header.Size})
	})
}
