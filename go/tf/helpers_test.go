//go:build cgo

package tf_test

import (
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/tf"
)

func tensor(value any) *tf.Tensor { return check.Must(tf.NewTensor(value)) }
