package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"os"

	"github.com/tfplasma/tfplasma/go/plasma"
)

// copyTensors reads the tensors of an object, or of an element of a staging area, prints them and writes them again.
func copyTensors(ctx context.Context, client *plasma.Client, grouping, source, target string) {
	if grouping == "element" {
		element := must(must(client.StagingArea(ctx, source, plasma.StagingConfig{})).Get(ctx))
		defer element.Release()
		area := must(client.StagingArea(ctx, target, plasma.StagingConfig{}))
		require(area.Put(ctx, printAndRebuild(element.Tensors)...))
		return
	}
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
