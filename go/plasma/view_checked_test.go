//go:build tfplasma_checked

package plasma_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestASliceFaultsAfterRelease(t *testing.T) {
	writer, reader := twoClients(t, 1<<20)
	check.OK(t, writer.Put(t.Context(), a, []byte{7}, nil))
	object := get(t, reader, a)
	data := object.Data()
	check.Equal(t, data[0], 7)
	object.Release()
	check.Equal(t, get(t, reader, a).Data()[0], 7)
	check.Equal(t, faults(func() { t.Log(data[0]) }), true)
}
