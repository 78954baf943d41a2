// Command gopeer prints an object's tensors, and writes them again. It must also build against a release.
//
// Usage: gopeer SOCKET lone|list SOURCE TARGET. Dots pad the last two to the size of an ID.
package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"log"
	"os"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func main() {
	ctx := context.Background()
	client := must(plasma.Connect(ctx, os.Args[1]))
	grouping, source, target := os.Args[2], os.Args[3], os.Args[4]
	object := must(client.Get(ctx, idOf(source)))
	defer object.Release()
	tensors := printAndRebuild(must(object.Tensors()))
	if grouping == "list" {
		require(client.PutTensors(ctx, idOf(target), tensors))
	} else {
		require(client.PutTensor(ctx, idOf(target), tensors[0]))
	}
}

// printAndRebuild prints a line of JSON for each tensor: its type, its shape, and its contents in hexadecimal.
// It returns tensors made from those values, so that writing them encodes the strings again.
func printAndRebuild(tensors []plasma.Tensor) (rebuilt []plasma.Tensor) {
	for _, tensor := range tensors {
		shape, contents := append([]int64{}, tensor.Shape()...), []string{}
		if tensor.DType() == plasma.String {
			values := must(tensor.Strings())
			for _, value := range values {
				contents = append(contents, hex.EncodeToString([]byte(value)))
			}
			rebuilt = append(rebuilt, must(plasma.NewStringTensor(values, shape...)))
		} else {
			contents = append(contents, hex.EncodeToString(tensor.Bytes()))
			rebuilt = append(rebuilt, must(plasma.TensorFromBytes(tensor.DType(), tensor.Bytes(), shape...)))
		}
		require(json.NewEncoder(os.Stdout).Encode([]any{tensor.DType().String(), shape, contents}))
	}
	return rebuilt
}

func require(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	require(err)
	return value
}

// idOf pads a name with dots to the size of an ID.
func idOf(name string) plasma.ObjectID {
	return plasma.ObjectID([]byte(name + "...................."))
}
