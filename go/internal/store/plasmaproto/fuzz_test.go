package plasmaproto_test

import (
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/store/plasmaproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
)

func TestEveryTruncationIsRefusedOrHarmless(t *testing.T) {
	for _, frame := range plasmaproto.SampleFrames() {
		kind, body := uint32(frame[8]), frame[24:]
		check.OK(t, plasmaproto.Parse(kind, body))
		for size := range body {
			if err := plasmaproto.Parse(kind, body[:size]); err != nil {
				check.Fails(t, err, nil, "damaged")
			}
		}
	}
}

func FuzzFrames(f *testing.F) {
	f.Add(slices.Concat(plasmaproto.SampleFrames()...))
	for _, frame := range plasmaproto.SampleFrames() {
		f.Add(frame)
	}
	f.Fuzz(func(t *testing.T, input []byte) { storetest.Survives(t, input, false) })
}
