//go:build cgo

package op

import (
	"path"

	"github.com/tfplasma/tfplasma/go/tf"
)

// Gradients differentiates the sum of y with respect to each of x, and returns a gradient for each of x.
// If dx is given, it has the gradient that flows into each of y, which is otherwise all ones.
//
// It fails as tf.Graph.AddGradients does, and leaves the error in the scope. A namespace has room for one
// call, so make the next in a SubScope. It leaves tf.Unimplemented in a scope that has a device or control
// dependencies, because TensorFlow would ignore them.
func Gradients(scope *Scope, y []tf.Output, x []tf.Output, dx ...tf.Output) (output []tf.Output) {
	if scope.device != "" || len(scope.dependencies) > 0 {
		scope.UpdateErr("Gradients", tf.Unimplemented.Errorf("its scope has a device or control dependencies"))
	}
	if scope.Err() != nil {
		return nil
	}
	output, err := scope.graph.AddGradients(path.Join(scope.namespace, "Gradients"), y, x, dx)
	scope.UpdateErr("Gradients", err)
	return output
}
