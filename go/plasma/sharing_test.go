package plasma_test

import (
	"context"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func TestEachGroupGetsEveryElement(t *testing.T) {
	writer, reader := twoClients(t, 1<<20)
	area := must(writer.StagingArea(t.Context(), "a", plasma.StagingConfig{Groups: []string{"x", "y"}}))
	for number := range int8(20) {
		check.OK(t, area.Put(t.Context(), vector(number)))
	}
	check.OK(t, area.Close(t.Context()))
	for _, name := range []string{"x", "y"} {
		var next int8
		group := must(must(reader.StagingArea(t.Context(), "a", plasma.StagingConfig{})).Group(t.Context(), name))
		for element, err := range group.Epoch(t.Context()) {
			check.OK(t, err)
			check.Equal(t, first[int8](element), next)
			next++
		}
		check.Equal(t, next, 20)
	}
}

func TestTheLatestValueHasAVersion(t *testing.T) {
	writer, reader := twoClients(t, 1<<20)
	check.Equal(t, must(writer.Publish(t.Context(), "w", vector[int8](1))), 1)
	check.Equal(t, must(writer.PublishNamed(t.Context(), "w", map[string]plasma.Tensor{"b": vector[int8](2)})), 2)
	version, value, err := reader.Latest(t.Context(), "w", 0)
	check.OK(t, err)
	check.Equal(t, value.Names, []string{"b"})
	check.Equal(t, []int64{version, int64(first[int8](value))}, []int64{2, 2})
	_, _, err = reader.Latest(soon(t), "w", 2)
	check.Fails(t, err, context.DeadlineExceeded, "at version 2")
	check.OK(t, writer.DeleteLatest(t.Context(), "w"))
	check.Equal(t, must(writer.Publish(t.Context(), "w", vector[int8](1))), 1)
}

func TestAPublishWhoseContextEndsEitherSucceedsOrHasNoEffect(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	newest := must(client.Publish(t.Context(), "w", vector[int8](1)))
	for delay := range time.Duration(500) {
		ctx, cancel := context.WithTimeout(t.Context(), delay*200*time.Nanosecond)
		if version, err := client.Publish(ctx, "w", vector[int8](1)); err == nil {
			newest++
			check.Equal(t, version, newest)
		}
		cancel()
	}
	check.Equal(t, must(client.Publish(t.Context(), "w", vector[int8](1))), newest+1)
}

func TestAMapKeepsItsUsersOrderOfComponents(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	components := []plasma.Component{{Name: "z", DType: plasma.Int8}, {Name: "a", DType: plasma.Int8}}
	area := must(client.MapStagingArea(t.Context(), "m", plasma.MapConfig{Components: components}))
	check.OK(t, area.Put(t.Context(), 7, map[int]plasma.Tensor{0: vector[int8](1), 1: vector[int8](2)}))
	check.OK(t, area.Put(t.Context(), -1, map[int]plasma.Tensor{1: vector[int8](4)}))
	complete, incomplete, err := area.Sizes(t.Context())
	check.OK(t, err)
	check.Equal(t, []int{complete, incomplete}, []int{1, 1})
	check.OK(t, area.Put(t.Context(), -1, map[int]plasma.Tensor{0: vector[int8](3)}))

	key, element, err := area.GetFirst(t.Context())
	check.OK(t, err)
	check.Equal(t, element.Names, []string{"z", "a"})
	check.Equal(t, []int64{key, int64(first[int8](element))}, []int64{-1, 3})
	check.Equal(t, first[int8](must(area.Peek(t.Context(), 7, 1, 0))), 2)
	check.Equal(t, first[int8](must(area.Get(t.Context(), 7, 0))), 1)
	check.Fails(t, check.ErrorOf(area.Get(t.Context(), 7)), plasma.ErrInvalid, "already been removed")
	check.Fails(t, check.ErrorOf(area.Get(t.Context(), 7, 2)), plasma.ErrInvalid, "from 0 to 1")
}

func TestAReaderOfVersionsMissesNoneAfterADeletion(t *testing.T) {
	reader, writer := twoClients(t, 1<<20)
	for range 3 {
		must(writer.Publish(t.Context(), "weights", vector[int32](1)))
	}
	old, value, err := reader.Latest(t.Context(), "weights", 0)
	check.OK(t, err)
	value.Release()
	check.OK(t, writer.DeleteLatest(t.Context(), "weights"))
	must(writer.Publish(t.Context(), "weights", vector[int32](2)))
	version, value, err := reader.Latest(t.Context(), "weights", old)
	check.OK(t, err)
	check.Equal(t, []int64{old, version, int64(first[int32](value))}, []int64{3, 1, 2})
	_, _, err = reader.Latest(soon(t), "weights", version)
	check.Fails(t, err, context.DeadlineExceeded)
}
