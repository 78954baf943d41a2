//go:build cgo

package op

import "github.com/tfplasma/tfplasma/go/tf"

// Const adds a constant, and returns its output. The value is a *tf.Tensor, or anything that
// tf.NewTensor takes. Any other value leaves an error in the scope.
func Const(scope *Scope, value any) (output tf.Output) {
	tensor, ok := value.(*tf.Tensor)
	if !ok {
		var err error
		if tensor, err = tf.NewTensor(value); err != nil {
			scope.UpdateErr("Const", err)
			return tf.Output{}
		}
		defer tensor.Close()
	}
	attrs := map[string]any{"value": tensor, "dtype": tensor.DataType()}
	return scope.AddOperation(tf.OpSpec{Type: "Const", Attrs: attrs}).Output(0)
}
