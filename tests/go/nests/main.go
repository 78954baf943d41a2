// Command nests is the Go side of test_nests_cross_by_name: nests SOCKET
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/tfplasma/tfplasma/go/plasma"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func numbers(element *plasma.Element, name string) []int64 {
	return must(plasma.Values[int64](must(element.Tensor(name))))
}

func main() {
	ctx, x := context.Background(), plasma.Component{DType: plasma.Int64}
	client := must(plasma.Connect(ctx, os.Args[1]))

	// The store refuses this declaration unless each name is the one that Python gave.
	nest := plasma.Tuple{plasma.Dict{"é\"\n": x, "many": slices.Repeat(plasma.Tuple{x}, 11), "none": plasma.Dict{}}, x}
	area := must(client.StagingArea(ctx, "declared", plasma.StagingConfig{Components: nest.Components()}))
	e := must(area.Get(ctx))
	fmt.Println(numbers(e, plasma.Path(0, "é\"\n")), numbers(e, plasma.Path(0, "many", 3)), numbers(e, plasma.Path(1)))
	must(0, area.Put(ctx, e.Tensors...))

	e = must(must(client.StagingArea(ctx, "undeclared", plasma.StagingConfig{})).Get(ctx))
	fmt.Println(numbers(e, "label"), must(must(e.Tensor("name")).Strings()))
}
