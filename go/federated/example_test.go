//go:build cgo

package federated_test

import (
	"context"
	"fmt"

	"github.com/tfplasma/tfplasma/go/federated"
)

func ExampleInvoke() {
	word := federated.Selection{Source: federated.Reference("x"), Index: 0}
	// A program would read this with ParseComputation, from what TFF's compiler wrote.
	tell := federated.Lambda{
		Type:      must(federated.ParseType("(<str@SERVER,{int32}@CLIENTS> -> {<word=str,id=int32>}@CLIENTS)")),
		Parameter: "x",
		Result: federated.Call{Function: federated.Intrinsic("federated_zip_at_clients"), Argument: federated.Struct{
			{Value: federated.Call{Function: federated.Intrinsic("federated_broadcast"), Argument: word}},
			{Value: federated.Selection{Source: federated.Reference("x"), Index: 1}},
		}},
	}
	factory := federated.NewLocalFactory(federated.StackConfig{})
	defer factory.Close()
	result := must(federated.Invoke(context.Background(), factory, tell, []any{"hello", []int{1, 2}}))
	fmt.Println(result.(federated.Placed).Members)
	// Output: [<word=hello,id=1> <word=hello,id=2>]
}

// Readers copy the examples, so these use nothing internal.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
