// Command gouser puts a tensor into the store at a socket, and prints its id.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func main() {
	if err := put(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func put(ctx context.Context, socket string) error {
	client, err := plasma.Connect(ctx, socket)
	if err != nil {
		return err
	}
	defer client.Close()
	tensor, err := plasma.NewTensor([]float32{1, 2, 3, 4}, 2, 2)
	if err != nil {
		return err
	}
	id := plasma.NewObjectID()
	fmt.Println(id)
	return client.PutTensor(ctx, id, tensor)
}
