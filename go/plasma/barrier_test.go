package plasma_test

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

var halves = []plasma.Component{{Name: "number", DType: plasma.Int64}, {Name: "double", DType: plasma.Int64}}

// insertHalf inserts one component for some consecutive numbers, which are also the keys.
func insertHalf(t *testing.T, barrier *plasma.Barrier, component, first, count int) ([]string, error) {
	keys, values := make([]string, count), make([]int64, count)
	for i := range keys {
		keys[i], values[i] = strconv.Itoa(first+i), int64((first+i)*(component+1))
	}
	return keys, barrier.InsertMany(t.Context(), component, keys, vector(values...))
}

func sizesOf(t *testing.T, barrier *plasma.Barrier) [2]int {
	ready, incomplete, err := barrier.Sizes(t.Context())
	check.OK(t, err)
	return [2]int{ready, incomplete}
}

func TestConsumersThatTakeUpToShareEveryKeyOnce(t *testing.T) {
	writer, reader := twoClients(t, 8<<20)
	in := must(writer.Barrier(t.Context(), "b", plasma.BarrierConfig{Components: halves}))
	out := must(reader.Barrier(t.Context(), "b", plasma.BarrierConfig{Components: halves}))
	check.Fails(t, check.ErrorOf(out.TakeUpTo(t.Context(), 0)), plasma.ErrInvalid, "at least one")
	check.Fails(t, check.ErrorOf(out.TakeUpTo(t.Context(), -1)), plasma.ErrInvalid)
	var consumers sync.WaitGroup
	taken := make([][]int64, 8)
	for i := range taken {
		consumers.Go(func() {
			for {
				batch, err := out.TakeUpTo(t.Context(), 5)
				if errors.Is(err, plasma.ErrDrained) {
					return
				}
				numbers := must(plasma.Values[int64](must(must(batch, err).Tensor("number"))))
				doubles := must(plasma.Values[int64](must(batch.Tensor("double"))))
				if last := len(numbers) - 1; last < 0 || last >= 5 || doubles[last] != 2*numbers[last] {
					t.Errorf("got %v and %v", numbers, doubles)
				}
				taken[i] = append(taken[i], numbers...)
				batch.Release()
			}
		})
	}
	var want []int64
	for first := 0; first < 2100; first += 7 {
		must(insertHalf(t, in, 0, first, 7))
		must(insertHalf(t, in, 1, first, 7))
	}
	check.OK(t, in.Close(t.Context(), false))
	consumers.Wait()
	for number := range int64(2100) {
		want = append(want, number)
	}
	check.Equal(t, slices.Sorted(slices.Values(slices.Concat(taken...))), want)
}

func TestAbandonedKeysAreNamedWhenTheyFillTheStore(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	small := must(client.StagingArea(t.Context(), "small", plasma.StagingConfig{}))
	check.OK(t, small.Put(t.Context(), vector[int8](1)))
	barrier := must(client.Barrier(t.Context(), "requests", plasma.BarrierConfig{Components: halves}))
	var all, keys []string
	var err error
	for err == nil {
		all = append(all, keys...)
		keys, err = insertHalf(t, barrier, 0, len(all), 1000)
	}
	blame := []string{"store full", "Barrier 'requests' holds the most", strconv.Itoa(len(all)) + " incomplete keys"}
	check.Fails(t, err, plasma.ErrFull, blame...)
	check.Fails(t, client.Put(t.Context(), a, make([]byte, 1<<19), nil), plasma.ErrFull, blame...)

	check.Equal(t, must(barrier.Remove(t.Context(), all...)), len(all))
	check.OK(t, client.Put(t.Context(), a, make([]byte, 1<<19), nil))
}

func TestManyKeysExpireAndCanBeUsedAgain(t *testing.T) {
	owner, other := twoClients(t, 1<<20)
	_, err := owner.Barrier(t.Context(), "b", plasma.BarrierConfig{Components: halves, Expiry: -1})
	check.Fails(t, err, plasma.ErrInvalid, "Expiry")
	barrier := must(other.Barrier(t.Context(), "b", plasma.BarrierConfig{Components: halves}))
	must(insertHalf(t, barrier, 0, 0, 50_000))
	must(insertHalf(t, barrier, 1, 0, 10))
	must(owner.Barrier(t.Context(), "b", plasma.BarrierConfig{Expiry: 50 * time.Millisecond}))
	check.Eventually(t, "only the complete keys are left", func() bool { return sizesOf(t, barrier) == [2]int{10, 0} })
	must(barrier.TakeMany(t.Context(), 10, false)).Release()
	must(insertHalf(t, barrier, 0, 0, 50_000))
	check.Eventually(t, "the store is empty", func() bool {
		return owner.Put(t.Context(), a, make([]byte, 1<<20), nil) == nil
	})
}

func TestReadEpochStopsAtAnErrorAndLosesNothing(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	barrier := must(client.Barrier(t.Context(), "b", plasma.BarrierConfig{Components: halves}))
	must(insertHalf(t, barrier, 0, 0, 5))
	must(insertHalf(t, barrier, 1, 0, 5))
	check.OK(t, barrier.Close(t.Context(), false))
	var keys []string
	read := func(result error) error {
		return barrier.ReadEpoch(t.Context(), 2, func(batch *plasma.Element) error {
			keys = append(keys, batch.Keys...)
			return result
		})
	}
	check.Fails(t, read(errors.ErrUnsupported), errors.ErrUnsupported)
	check.OK(t, read(nil))
	check.Fails(t, read(nil), plasma.ErrDrained)
	check.Equal(t, keys, []string{"0", "1", "2", "3", "4"})
	check.OK(t, client.Put(t.Context(), a, make([]byte, 1<<20), nil))
}
