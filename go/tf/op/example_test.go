//go:build cgo

package op_test

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func Example() {
	scope := op.NewScope()
	input := op.Placeholder(scope, tf.Float, op.PlaceholderShape(tf.MakeShape(-1, 2)))
	layer := scope.SubScope("layer")
	output := op.Relu(layer, op.MatMul(layer, input, op.Const(layer, [][]float32{{1, 2, 3}, {4, 5, 6}})))
	if _, err := scope.Finalize(); err != nil {
		panic(err)
	}
	fmt.Println(output, output.Shape())
	// Output: layer/Relu:0 [?, 3]
}
