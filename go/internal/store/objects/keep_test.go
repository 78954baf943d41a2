package objects

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// The slices of the copies to the heap and back are run in any order, between other calls.
func TestKeptObjectsComeBackWholeHoweverTheirCopiesInterleave(t *testing.T) {
	const large = 2*SliceSize*bytesPerStep + 1
	memory := &slots{bytes: make([]byte, 16*large), slotSize: large}
	check.Property(t, func(t *rapid.T) {
		memory.taken = map[int64]bool{}
		table := newLazyTable(t, 2*large+100, memory)
		table.KeepEvicted()
		anyID := func() wire.ID { return wire.ID{rapid.ByteRange(0, 5).Draw(t, "id")} }
		actions := table.actions(anyID, 6)
		actions["put"] = func(t *rapid.T) {
			table.put(anyID(), rapid.SampledFrom([]int{60, large}).Draw(t, "size"), false)
		}
		t.Repeat(actions)
		table.settle()
		for id := range table.stored {
			table.get(id, true)
			table.settle()
			table.Delete(id)
		}
		check.Equal(t, []int64{table.used, table.promised, table.records.used}, []int64{0, 0, 0})
		check.Equal(t, len(table.spill)+len(memory.taken), 0)
	})
}
