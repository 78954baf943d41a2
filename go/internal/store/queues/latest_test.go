package queues

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Each version's value is its own number.
func TestAReaderGetsTheNewestVersionAsSoonAsItIsNewEnough(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		spec := wire.Spec{Kind: wire.Latest, Name: "w", Components: []wire.Component{{DType: wire.Int32}}}
		r := newRig(1 << 20)
		writer, reader, version := r.connect(1), r.connect(2), 0
		waiting := map[*int]bool{} // It has the version that each waiting read must be above.
		t.Repeat(map[string]func(*rapid.T){
			"publish": func(*rapid.T) {
				version++
				published := false
				tensor := layout.Tensor{DType: wire.Int32}
				writer.write(spec, wire.ToLatest{}, tensor, []int{version}, func(err error) {
					published = err == nil
				})
				check.Equal(t, published, true)
			},
			"read": func(t *rapid.T) {
				after := rapid.IntRange(0, version+2).Draw(t, "after")
				waiting[&after] = true
				take := wire.Newer{Version: int64(after)}
				reader.read(spec, take, func(got []int, err error) bool {
					check.OK(t, err)
					check.Equal(t, got, []int{version})
					check.Equal(t, version > after, true)
					delete(waiting, &after)
					return true
				})
			},
			"both die": func(*rapid.T) {
				writer.disconnect()
				reader.disconnect()
				clear(waiting)
				writer, reader = r.connect(1), r.connect(2)
			},
			"": func(t *rapid.T) {
				r.sleep(0)
				for after := range waiting {
					check.Equal(t, *after >= version, true)
				}
				check.Equal(t, r.bytes[takeable]+r.bytes[lent]+r.bytes[copying], 0) // No old version is left.
			},
		})
	})
}
