package plasma_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/plasma"
)

func TestEveryCallRefusesAReleasedTensor(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	ctx, id := t.Context(), plasma.NewObjectID()
	area := must(client.StagingArea(ctx, "a", plasma.StagingConfig{}))
	oneInt := []plasma.Component{{DType: plasma.Int64}}
	barrier := must(client.Barrier(ctx, "b", plasma.BarrierConfig{Components: oneInt}))
	service := must(client.Service(ctx, "s", plasma.ServiceConfig{}))

	check.OK(t, client.PutTensor(ctx, id, vector[int64](1)))
	object := must(client.Get(ctx, id))
	ofObject := must(object.Tensors())[0]
	object.Release()
	check.OK(t, area.Put(ctx, vector[int64](1)))
	element := must(area.Get(ctx))
	ofElement := element.Tensors[0]
	element.Release()

	for _, released := range []plasma.Tensor{ofObject, ofElement} {
		for _, err := range []error{
			check.ErrorOf(plasma.Values[int64](released)),
			check.ErrorOf(released.Retain()),
			client.PutTensor(ctx, plasma.NewObjectID(), released),
			area.Put(ctx, released),
			barrier.InsertMany(ctx, 0, []string{"key"}, released),
			check.ErrorOf(client.Publish(ctx, "l", released)),
			check.ErrorOf(service.Call(ctx, released)),
		} {
			check.Fails(t, err, plasma.ErrInvalid, "released")
		}
	}
	check.Equal(t, must(area.Size(ctx)), 0)
}

func TestWhatAFailedCallReturnsCanBeReleased(t *testing.T) {
	client, _ := twoClients(t, 1<<20)
	object, err := client.Get(soon(t), plasma.NewObjectID())
	object.Release()
	element, otherErr := must(client.StagingArea(t.Context(), "a", plasma.StagingConfig{})).Get(soon(t))
	element.Release()
	check.Equal(t, []bool{object == nil && err != nil, element == nil && otherErr != nil}, []bool{true, true})
}
