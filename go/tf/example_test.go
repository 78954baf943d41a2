//go:build cgo

package tf_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func Example() {
	scope := op.NewScope()
	input := op.Placeholder(scope, tf.Float)
	squares := op.Square(scope, input)
	session := check.Must(tf.NewSession(check.Must(scope.Finalize()), nil))
	defer session.Close()

	fed := check.Must(tf.NewTensor([]float32{1, 2, 3}))
	defer fed.Close()
	results := check.Must(session.Run(map[tf.Output]*tf.Tensor{input: fed}, []tf.Output{squares}, nil))
	defer results[0].Close()
	fmt.Println(results[0].Value())
	// Output: [1 4 9]
}

func ExampleValues() {
	matrix := check.Must(tf.Zeros(tf.Int32, 2, 2))
	defer matrix.Close()
	check.Must(tf.Values[int32](matrix))[3] = 7
	fmt.Println(matrix.Value())
	// Output: [[0 0] [0 7]]
}

func ExampleSession_RunContext() {
	scope := op.NewScope()
	types := map[string]any{"component_types": []tf.DataType{tf.Float}}
	queue := scope.AddOperation(tf.OpSpec{Type: "FIFOQueueV2", Attrs: types})
	waitForEver := scope.AddOperation(tf.OpSpec{Type: "QueueDequeueV2", Input: []tf.Input{queue.Output(0)}, Attrs: types})
	session := check.Must(tf.NewSession(check.Must(scope.Finalize()), nil))
	defer session.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	_, err := session.RunContext(ctx, nil, waitForEver.Outputs(), nil)
	fmt.Println(tf.CodeOf(err), errors.Is(err, context.DeadlineExceeded))
	// Output: DEADLINE_EXCEEDED true
}
