package plasma_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func TestAServiceAnswersEachCallerWithItsOwnRows(t *testing.T) {
	callers, servers := twoClients(t, 1<<20)
	service := must(callers.Service(t.Context(), "s", plasma.ServiceConfig{}))
	_, err := service.Call(soon(t), vector[int32](1))
	check.Fails(t, err, context.DeadlineExceeded, "it has no server")

	var serving, calling sync.WaitGroup
	for range 2 {
		serving.Go(func() {
			for batch, err := range must(servers.Service(t.Context(), "s", plasma.ServiceConfig{})).
				Batches(t.Context(), 4, time.Millisecond) {
				check.OK(t, err)
				check.Equal(t, batch.Names, []string{"number", "word"})
				if slices.Contains(must(plasma.Values[int32](must(batch.Input(0)))), 13) {
					check.OK(t, batch.Fail(t.Context(), errors.New("it is unlucky")))
				} else {
					check.OK(t, batch.Reply(t.Context(), must(batch.Input(1)), must(batch.Input(0))))
				}
			}
		})
	}
	for number := range int32(40) {
		calling.Go(func() {
			rows := int(number%7) + 1
			numbers, words := slices.Repeat([]int32{number}, rows), slices.Repeat([]string{string('A' + number)}, rows)
			outputs, err := service.CallNamed(t.Context(), map[string]plasma.Tensor{
				"word": must(plasma.NewStringTensor(words, int64(rows))), "number": vector(numbers...),
			})
			if number == 13 {
				check.Fails(t, err, plasma.ErrInvalid, "it is unlucky")
				return
			}
			check.OK(t, err)
			defer outputs.Release()
			check.Equal(t, must(outputs.Tensors[0].Strings()), words)
			check.Equal(t, must(plasma.Values[int32](outputs.Tensors[1])), numbers)
		})
	}
	calling.Wait()
	_, err = service.Call(t.Context(), vector[int32](1), vector[int32](1, 2))
	check.Fails(t, err, plasma.ErrInvalid, "first axis")
	check.OK(t, service.Close(t.Context()))
	serving.Wait()
	_, err = service.Call(t.Context(), vector[int32](1))
	check.Fails(t, err, plasma.ErrQueueClosed)
}

func TestWholeCallsAreNeverSplit(t *testing.T) {
	callers, servers := twoClients(t, 1<<20)
	var serving sync.WaitGroup
	serving.Go(func() {
		served := must(servers.Service(t.Context(), "s", plasma.ServiceConfig{}))
		for batch, err := range served.WholeCalls(t.Context(), 1, 0) {
			check.OK(t, err)
			check.OK(t, batch.Reply(t.Context(), vector(batch.Rows())))
		}
	})
	service := must(callers.Service(t.Context(), "s", plasma.ServiceConfig{}))
	check.Equal(t, first[int64](must(service.Call(t.Context(), vector[int32](1, 2, 3)))), 3)
	check.OK(t, service.Close(t.Context()))
	serving.Wait()
}
