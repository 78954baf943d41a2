package memcopy

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

func TestCopiesExactlyItsRange(t *testing.T) {
	source := make([]byte, 2*largeSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	sizes := []int{0, 1, largeSize - 1, largeSize, largeSize + 1, largeSize + 255, largeSize + chunkSize + 300}
	for _, size := range sizes {
		for _, shift := range []int{0, 1, 63} {
			got, want := make([]byte, size+128), make([]byte, size+128)
			Copy(got[shift:], source[3:][:size])
			copy(want[shift:], source[3:][:size])
			check.Equal(t, bytes.Equal(got, want), true)
		}
	}
}
