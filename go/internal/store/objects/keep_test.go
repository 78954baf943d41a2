package objects

import (
	"bytes"
	"slices"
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
		var pending []func()
		table := NewTable(2*large+100, memory, func(work func() error, then func(error)) {
			pending = append(pending, func() { then(work()) })
		})
		table.Later = func(f func()) { pending = append(pending, f) }
		table.KeepEvicted()
		session, stored, unanswered := table.NewSession(1), map[wire.ID][]byte{}, 0
		anyID := func() wire.ID { return wire.ID{rapid.ByteRange(0, 5).Draw(t, "id")} }
		run := func(i int) {
			f := pending[i]
			pending = slices.Delete(pending, i, i+1)
			f()
		}
		get := func(id wire.ID, mustFind bool) {
			unanswered++
			wait := check.Must(session.Await([]wire.ID{id}, func(results []wire.Result) {
				unanswered--
				r := results[0]
				if r.Presence == wire.Found {
					check.Equal(t, bytes.Equal(memory.bytes[r.Offset:][:r.DataSize], stored[id]), true)
					session.Release(r.Handle, 1)
				}
				check.Equal(t, r.Presence == wire.Found || !mustFind, true)
			}))
			if wait != nil {
				wait.End()
			}
		}
		var number byte
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				number = number%255 + 1
				id := anyID()
				contents := bytes.Repeat([]byte{number}, rapid.SampledFrom([]int{60, large}).Draw(t, "size"))
				fill := func(ref wire.Ref, err error) {
					if err != nil {
						unanswered--
						return
					}
					session.Fill(ref, contents, nil, func() {
						unanswered--
						stored[id] = contents
						check.OK(t, session.Seal(Seal{Handle: ref.Handle}))
						session.Release(ref.Handle, 1)
					})
				}
				unanswered++
				ref, ready, err := session.Create(Request{ID: id, DataSize: int64(len(contents))}, fill)
				if ready || err != nil {
					fill(ref, err)
				}
			},
			"get": func(*rapid.T) { get(anyID(), false) },
			"delete": func(*rapid.T) {
				if id := anyID(); table.Contains(id) {
					check.Equal(t, table.Delete(id), Deleted)
					delete(stored, id)
				}
			},
			"work": func(t *rapid.T) {
				for jobs := rapid.IntRange(1, 6).Draw(t, "jobs"); jobs > 0 && len(pending) > 0; jobs-- {
					run(rapid.IntRange(0, len(pending)-1).Draw(t, "job"))
				}
			},
			"": func(t *rapid.T) { check.Equal(t, table.used <= table.capacity, true) },
		})
		settle := func() {
			for len(pending) > 0 {
				run(0)
			}
			check.Equal(t, unanswered, 0)
		}
		settle()
		for id := range stored {
			get(id, true)
			settle()
			table.Delete(id)
		}
		check.Equal(t, []int64{table.used, table.promised, table.records.used}, []int64{0, 0, 0})
		check.Equal(t, len(table.spill)+len(memory.taken), 0)
	})
}
