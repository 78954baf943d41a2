package queues

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func TestEveryGroupGetsWhatWasPutWhileItWasThere(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		const capacity = 3
		source := wire.Spec{Name: "a", Capacity: capacity, Components: []wire.Component{{DType: wire.Int32}}}
		r := newRig(1 << 20)
		writer, readers := r.connect(1), map[string]client{}
		due := map[string][]int{} // It has what each group has yet to read. The name "" stands for the area.
		puts, waiting := 0, 0
		anyGroup := func() (string, wire.Spec) {
			name := rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "group")
			return name, wire.Spec{Name: "a" + wire.GroupSeparator + name}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(*rapid.T) {
				puts, waiting = puts+1, waiting+1
				number := puts
				writer.write(source, wire.ToArea{}, layout.Tensor{DType: wire.Int32}, []int{number}, func(err error) {
					check.OK(t, err)
					if waiting--; len(readers) == 0 {
						due[""] = append(due[""], number)
					}
					for name := range readers {
						due[name] = append(due[name], number)
					}
				})
			},
			"read": func(t *rapid.T) {
				name, spec := anyGroup()
				if _, joined := readers[name]; !joined {
					readers[name], due[name], due[""] = r.connect(2), due[""], nil
				}
				keep := waiting > 0 || rapid.Bool().Draw(t, "keep")
				take := wire.Next{Count: 1}
				orGiveUp(readers[name].read(spec, take, func(got []int, err error) bool {
					if check.Equal(t, err != nil, len(due[name]) == 0); err == nil {
						if check.Equal(t, got, due[name][:1]); keep {
							due[name] = due[name][1:]
						}
					}
					return keep
				}))
			},
			"die": func(*rapid.T) {
				if name, _ := anyGroup(); readers[name].Member != nil {
					reader := readers[name]
					delete(readers, name)
					delete(due, name)
					reader.disconnect()
				}
			},
			"": func(t *rapid.T) {
				r.sleep(0)
				longest := 0
				for _, numbers := range due {
					longest = max(longest, len(numbers))
				}
				check.Equal(t, longest == capacity || longest < capacity && waiting == 0, true)
			},
		})
		writer.disconnect()
		r.connect(3).control(source, wire.ActionDelete, func(_ wire.ControlReply, err error) { check.OK(t, err) })
		check.Equal(t, len(r.queues), 0)
		check.Equal(t, r.table.Room(), r.table.Capacity())
	})
}
