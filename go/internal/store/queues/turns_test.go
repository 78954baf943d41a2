package queues

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/store/objects"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A bulkCall is a call on a barrier of two components, or the death of its caller.
type bulkCall struct {
	what         string
	first, count int
	component    int
	// diesAfter is how many slices run before the caller disconnects, or -1.
	diesAfter int
}

func drawBulkCall(t *rapid.T) bulkCall {
	sizes := []int{1, 700, objects.SliceSize + 1, 3000}
	return bulkCall{
		what: rapid.SampledFrom([]string{
			"insert", "insert", "insert", "insert both", "insert both", "take", "take", "give up", "cancel", "delete",
			"remove", "remove", "expire",
		}).Draw(t, "call"),
		first:     rapid.IntRange(0, 4).Draw(t, "first") * 1500,
		count:     rapid.SampledFrom(sizes).Draw(t, "count"),
		component: rapid.IntRange(0, 1).Draw(t, "component"),
		diesAfter: rapid.IntRange(-4, 3).Draw(t, "death"),
	}
}

// runBulkCalls returns every answer, and how many slices ran.
func runBulkCalls(t *rapid.T, calls []bulkCall, sliced bool) (answers []string, sliceCount int) {
	r := newRig(1 << 20)
	var due []func()
	if sliced {
		r.table.Later = func(f func()) { due = append(due, f) }
	}
	runSlices := func(count int) {
		for ; count != 0 && len(due) > 0; count, sliceCount = count-1, sliceCount+1 {
			next := due[0]
			due = due[1:]
			next()
		}
	}
	settle := func() {
		for len(due) > 0 || slices.ContainsFunc(r.pending, func(p timer) bool { return p.due <= r.now }) {
			runSlices(-1)
			r.sleep(0)
		}
	}
	scalar := wire.Component{DType: wire.Uint8, Shape: wire.Shape{}}
	spec := wire.Spec{Kind: wire.Barrier, Name: "b", Components: []wire.Component{scalar, scalar}}
	note := func(values ...any) { answers = append(answers, fmt.Sprint(values...)) }
	insert := func(c client, call bulkCall, component int) {
		var keys []string
		var values []int
		for number := call.first + call.count; number > call.first; number-- {
			keys, values = append(keys, strconv.Itoa(number)), append(values, number)
		}
		tensor := layout.Tensor{DType: wire.Uint8, Shape: []int64{int64(call.count)}}
		c.write(spec, wire.ToBarrier{Component: component, Keys: keys}, tensor, values, func(err error) { note(err) })
	}
	for i, call := range calls {
		c := r.connect(int32(i + 1))
		switch call.what {
		case "insert both":
			insert(c, call, 1-call.component)
			settle()
			fallthrough
		case "insert":
			insert(c, call, call.component)
		case "take", "give up":
			take := wire.Next{Count: int64(call.count)}
			c.read(spec, take, func(values []int, err error) bool {
				note(values, err)
				return call.what == "take"
			})
		case "remove":
			request := wire.RemoveRequest{Spec: spec}
			for number := range call.count {
				request.Keys = append(request.Keys, strconv.Itoa(call.first+number))
			}
			c.Remove(0, request, func(reply wire.RemoveReply, err error) { note(reply, err) })
		case "expire":
			note(c.SetExpiry(wire.SetExpiryRequest{Spec: spec, Expiry: int64(time.Second)}))
			settle()
			r.sleep(2 * time.Second)
		case "cancel":
			c.control(spec, wire.ActionCloseAndCancel, func(_ wire.ControlReply, err error) { note(err) })
		case "delete":
			c.control(spec, wire.ActionDelete, func(_ wire.ControlReply, err error) { note(err) })
		}
		if call.diesAfter >= 0 {
			runSlices(call.diesAfter)
			c.disconnect()
		} else {
			defer c.disconnect()
		}
		settle()
		r.connect(0).control(spec, wire.ActionSize, func(sizes wire.ControlReply, err error) { note(sizes, err) })
	}
	r.connect(0).control(spec, wire.ActionDelete, func(_ wire.ControlReply, err error) { check.OK(t, err) })
	settle()
	report := r.report()
	check.Equal(t, []int64{report.Used, report.Staged}, []int64{0, 0})
	check.Equal(t, r.AnyBusy(), false)
	slices.Sort(answers) // A writer may hear of its insert before or after a reader does.
	return answers, sliceCount
}

func TestLongWorkInSlicesGivesTheAnswersOfOneStep(t *testing.T) {
	sliceCount := 0
	check.Property(t, func(t *rapid.T) {
		calls := rapid.SliceOfN(rapid.Custom(drawBulkCall), 3, 14).Draw(t, "calls")
		wanted, _ := runBulkCalls(t, calls, false)
		got, count := runBulkCalls(t, calls, true)
		check.Equal(t, got, wanted)
		sliceCount += count
	})
	check.Equal(t, sliceCount > 0, true)
}
