//go:build cgo

package tf_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func Example() {
	scope := op.NewScope()
	input := op.Placeholder(scope, tf.Float)
	squares := op.Square(scope, input)
	session := must(tf.NewSession(must(scope.Finalize()), nil))
	defer session.Close()

	fed := must(tf.NewTensor([]float32{1, 2, 3}))
	defer fed.Close()
	results := must(session.Run(map[tf.Output]*tf.Tensor{input: fed}, []tf.Output{squares}, nil))
	defer results[0].Close()
	fmt.Println(results[0].Value())
	// Output: [1 4 9]
}

func ExampleValues() {
	matrix := must(tf.Zeros(tf.Int32, 2, 2))
	defer matrix.Close()
	must(tf.Values[int32](matrix))[3] = 7
	fmt.Println(matrix.Value())
	// Output: [[0 0] [0 7]]
}

func ExampleSession_RunContext() {
	scope := op.NewScope()
	types := map[string]any{"component_types": []tf.DataType{tf.Float}}
	queue := scope.AddOperation(tf.OpSpec{Type: "FIFOQueueV2", Attrs: types})
	waitForEver := scope.AddOperation(tf.OpSpec{
		Type: "QueueDequeueV2", Input: []tf.Input{queue.Output(0)}, Attrs: types,
	})
	session := must(tf.NewSession(must(scope.Finalize()), nil))
	defer session.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_, err := session.RunContext(ctx, nil, waitForEver.Outputs(), nil)
	fmt.Println(tf.CodeOf(err), errors.Is(err, context.DeadlineExceeded))
	// Output: DEADLINE_EXCEEDED true
}

func ExampleSavedModel_Signature() {
	model := must(tf.LoadSavedModel("testdata/product", []string{"serve"}, nil))
	defer model.Session.Close()
	product := must(model.Signature("serving_default"))

	// An input may also be a tensor of an object or an element in a store.
	prices, counts := must(plasma.NewTensor([]float32{2, 3}, 2)), must(plasma.NewTensor([]float32{10, 100}, 2))
	outputs := must(product.Call(context.Background(), map[string]plasma.Tensor{"price": prices, "count": counts}))
	defer outputs.Close()
	fmt.Println(must(plasma.Values[float32](must(outputs.Tensor("total")))))

	_, err := product.Call(context.Background(), map[string]plasma.Tensor{"cost": prices})
	fmt.Println(err)
	// Output:
	// [20 300]
	// there is no input "cost". Signature "serving_default" takes: "count" float32 [?], "price" float32 [?]
}

// Readers copy the examples, so these use nothing internal.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
