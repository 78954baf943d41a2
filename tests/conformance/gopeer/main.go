// Command gopeer reads tensors with the Go client, prints what it saw, and writes them again.
//
// Usage: gopeer SOCKET lone|list SOURCE_ID TARGET_ID, with ids of twenty characters.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func main() {
	source, target := plasma.ObjectID([]byte(os.Args[3])), plasma.ObjectID([]byte(os.Args[4]))
	if err := echo(os.Args[1], os.Args[2] == "list", source, target); err != nil {
		log.Fatal(err)
	}
}

func echo(socket string, list bool, source, target plasma.ObjectID) error {
	ctx := context.Background()
	client, err := plasma.Connect(ctx, socket)
	if err != nil {
		return err
	}
	defer client.Close()
	object, err := client.Get(ctx, source)
	if err != nil {
		return err
	}
	defer object.Release()
	tensors, err := object.Tensors()
	if err != nil {
		return err
	}
	for i, tensor := range tensors {
		fmt.Println(tensor.DType(), strings.Trim(fmt.Sprint(tensor.Shape()), "[]"))
		if tensor.DType() == plasma.String {
			values, err := tensor.Strings()
			if err != nil {
				return err
			}
			if tensors[i], err = plasma.NewStringTensor(values, tensor.Shape()...); err != nil {
				return err
			}
		}
	}
	if list {
		return client.PutTensors(ctx, target, tensors)
	}
	return client.PutTensor(ctx, target, tensors[0])
}
