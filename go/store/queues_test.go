package store_test

import (
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/store/queues"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/internal/transport/queuewire"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// FuzzQueues makes requests from three bytes each, so that most of them are well formed.
func FuzzQueues(f *testing.F) {
	f.Add([]byte{0, 1, 0, 0, 3, 0, 0, 0, 0, 1, 2, 0, 2, 1, 1, 2, 0, 1, 5, 0, 4, 3, 0, 5, 4, 0, 3, 6, 0, 2, 3, 1, 3})
	f.Fuzz(func(t *testing.T, script []byte) {
		input := wire.Hello(wire.SocketVersion)
		for i := 0; i+2 < len(script); i += 3 {
			input = append(input, queueRequest(t, script[i], script[i+1], script[i+2], uint32(i/3+1))...)
		}
		storetest.Survives(t, input)
	})
}

func queueRequest(t *testing.T, what, a, b byte, number uint32) []byte {
	spec := queues.Spec{Kind: queues.Kind(a % 2), Name: string('a' + rune(a%2)), Private: true, Capacity: 3}
	spec.Components = slices.Repeat([]queues.Component{{DType: layout.Int8, Shape: queues.Shape{}}}, 1+int(a%2))
	start := func(kind uint32) wire.Frame { return queuewire.AppendSpec(frame(kind), spec) }
	switch what %= 9; what {
	case 0, 1:
		plan, err := layout.NewPlan([]layout.Tensor{{DType: layout.Int8, Shape: []int64{2}, Size: 2}}, layout.Element)
		check.OK(t, err)
		keys := []string{string('a' + rune(b%3)), string('a' + rune(b/3%4))}
		offer := queues.Offer{Component: int(a / 2 % 2), Keys: keys, Metadata: string(plan.Metadata), DataSize: plan.DataSize}
		return append(queuewire.AppendOffer(start(wire.Offer), offer), make([]byte, plan.DataSize*int64(1-what))...).Finish(number)
	case 2:
		take := queues.Take{Count: int64(b % 4), Peek: a&2 != 0, AllowSmall: a&4 != 0, Epoch: int64(b/4%4) - 2}
		return queuewire.AppendTake(start(wire.Take), take).Finish(number)
	case 3:
		return start(wire.Control).U8(b % 8).U64(0).Text("").Finish(number)
	case 4:
		return frame(wire.Release).U64(uint64(b % 8)).U64(1).Bool(a > 127).Finish(0)
	case 5:
		return frame(wire.GiveUp).Finish(uint32(b % 16))
	case 6:
		return frame(wire.Commit).U64(uint64(b % 8)).Finish(number)
	case 7:
		return frame(wire.Abort).U64(uint64(b % 8)).Finish(number)
	}
	return frame(wire.Cancel).Finish(uint32(b % 16))
}
