//go:build cgo

package op

import "github.com/tfplasma/tfplasma/go/tf"

// Const adds a constant: a *tf.Tensor, or anything that tf.NewTensor takes.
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

type optionalAttr map[string]any

func withOptional[Attr ~func(optionalAttr)](attrs map[string]any, optional []Attr) map[string]any {
	for _, set := range optional {
		if set != nil {
			set(attrs)
		}
	}
	return attrs
}
