package plasma_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startStore embeds a store, and returns a client of it. A program can also Connect to one that `tfplasma store` runs.
func startStore() (client *plasma.Client, stop func()) {
	socket := fmt.Sprintf("/tmp/tfplasma-example-%d.sock", os.Getpid())
	embedded := must(store.Start(store.Config{Socket: socket, Capacity: 1 << 30}))
	client = must(plasma.Connect(context.Background(), socket))
	return client, func() { must(0, errors.Join(client.Close(), embedded.Close())) }
}

func Example() {
	ctx := context.Background()
	socket := fmt.Sprintf("/tmp/tfplasma-example-%d.sock", os.Getpid())
	embedded := must(store.Start(store.Config{Socket: socket, Capacity: 1 << 30}))
	defer embedded.Close()
	client := must(plasma.Connect(ctx, socket))
	defer client.Close()

	id := plasma.NewObjectID()
	if err := client.PutTensor(ctx, id, must(plasma.NewTensor([]float32{1, 2, 3, 4}, 2, 2))); err != nil {
		panic(err)
	}

	object := must(client.Get(ctx, id))
	defer object.Release()
	tensor := must(object.Tensors())[0]
	fmt.Println(tensor.Shape(), must(plasma.Values[float32](tensor)))
	// Output: [2 2] [1 2 3 4]
}
