//go:build cgo

package tf_test

import "github.com/tfplasma/tfplasma/go/tf"

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[V any](_ V, err error) error { return err }

func tensor(value any) *tf.Tensor { return must(tf.NewTensor(value)) }
