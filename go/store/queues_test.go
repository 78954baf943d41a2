package store_test

import (
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// FuzzQueues makes requests from three bytes each, so that most of them are well formed.
func FuzzQueues(f *testing.F) {
	f.Add([]byte{0, 1, 0, 0, 3, 0, 0, 0, 0, 1, 2, 0, 2, 1, 1, 2, 0, 1, 5, 0, 4, 3, 0, 5, 4, 0, 3, 6, 0, 2, 3, 1, 3})
	f.Add([]byte{10, 8, 3, 11, 8, 2, 0, 8, 1, 2, 8, 17, 12, 8, 133, 2, 8, 17, 9, 8, 1, 10, 8, 8, 11, 8, 1, 12, 8, 3})
	f.Fuzz(func(t *testing.T, script []byte) {
		var input []byte
		for i := 0; i+2 < len(script); i += 3 {
			input = append(input, queueRequest(t, script[i], script[i+1], script[i+2], uint32(i/3+1))...)
		}
		storetest.Survives(t, input, true)
	})
}

func queueRequest(t *testing.T, what, a, b byte, number uint32) []byte {
	spec := wire.Spec{Kind: wire.Kind(a % 2), Name: string('a' + rune(a%2)), Private: true, Capacity: 3}
	spec.Components = slices.Repeat([]wire.Component{{DType: wire.Int8, Shape: wire.Shape{}}}, 1+int(a%2))
	if a&8 != 0 {
		spec.Kind, spec.Name, spec.Components = wire.Sequence, "s", spec.Components[:1]
	}
	start := func(kind uint32) wire.Frame { return spec.Append(frame(kind)) }
	switch what %= 13; what {
	case 0, 1:
		plan, err := layout.NewPlan([]layout.Tensor{{DType: wire.Int8, Shape: []int64{2}, Size: 2}}, layout.Element)
		check.OK(t, err)
		keys := []string{string('a' + rune(b%3)), string('a' + rune(b/3%4))}
		addresses := []wire.Address{
			wire.ToArea{}, wire.ToBarrier{Component: int(a / 2 % 2), Keys: keys},
			wire.ToSequence{Pass: uint64(b % 4), Position: int64(b / 4 % 4)},
		}
		offer := wire.Offer{To: addresses[spec.Kind], Metadata: string(plan.Metadata), DataSize: plan.DataSize}
		data := make([]byte, plan.DataSize*int64(1-what))
		return wire.OfferRequest{Spec: spec, Offer: offer, Data: data}.Frame(nil).Finish(number)
	case 2:
		var what wire.Selector = wire.Next{
			Count: int64(b % 4), AllowSmall: a&4 != 0, KnowsEpoch: b&8 != 0, Epoch: int64(b / 4 % 2),
			Iterator: uint64(b / 16 % 4), SkipEmptyEpochs: b&64 != 0, AwaitIncomplete: b&128 != 0,
		}
		if a&2 != 0 {
			what = wire.Peek{Index: int64(b % 4)}
		}
		return wire.TakeRequest{Spec: spec, What: what}.Frame(nil).Finish(number)
	case 3:
		return start(wire.KindOfControl).U8(b % 9).U64(0).Text("").Finish(number)
	case 4:
		return frame(wire.KindOfRelease).U64(uint64(b % 8)).U64(1).Bool(a > 127).Finish(0)
	case 5:
		return frame(wire.KindOfGiveUp).Finish(uint32(b % 16))
	case 6:
		return frame(wire.KindOfCommit).U64(uint64(b % 8)).Finish(number)
	case 7:
		return frame(wire.KindOfAbort).U64(uint64(b % 8)).Finish(number)
	case 9:
		return wire.LeaveRequest{Spec: spec, What: wire.Next{Iterator: uint64(b % 4)}}.Frame(nil).Finish(0)
	case 10:
		plan := wire.Plan{Length: int64(b % 4), Strands: int64(b / 4 % 3), Skip: int64(b / 16 % 4)}
		return wire.PlanRequest{Spec: spec, Plan: plan}.Frame(nil).Finish(number)
	case 11:
		lease := wire.LeaseRequest{Spec: spec, Most: int64(b % 4), Worker: int64(b / 4 % 2), Workers: 2}
		return lease.Frame(nil).Finish(number)
	case 12:
		settle := wire.SettleRequest{Spec: spec, Pass: uint64(b % 4), Position: int64(b / 4 % 4), Failure: "x"[:b/128]}
		return settle.Frame(nil).Finish(number)
	}
	return frame(wire.KindOfCancel).Finish(uint32(b % 16))
}
