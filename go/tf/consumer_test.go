//go:build cgo

package tf_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func TestConsumersComeInOrderWhileTheGraphGrows(t *testing.T) {
	const count = 100 // TensorFlow keeps this many edges in a hash set.
	scope := op.NewScope()
	x := op.Placeholder(scope, tf.Int32)
	op.NoOp(scope.WithControlDependencies(x.Op))
	check.Equal(t, x.Consumers(), nil)
	added := make(chan []tf.Consumer)
	go func() {
		var consumers []tf.Consumer
		for range count {
			sum := op.Add(scope, x, x).Op
			consumers = append(consumers, tf.Consumer{Op: sum, Index: 0}, tf.Consumer{Op: sum, Index: 1})
		}
		added <- consumers
	}()
	for len(x.Consumers()) < 2*count {
		check.OK(t, scope.Err())
	}
	for i, want := range <-added {
		got := x.Consumers()[i]
		check.Equal(t, []any{got.Op.Name(), got.Index}, []any{want.Op.Name(), want.Index})
		check.Equal(t, []any{got.Producer().String(), got.DataType()}, []any{x.String(), tf.Int32})
	}
	for _, missing := range []tf.Consumer{{}, {Op: x.Op}, {Op: x.Op, Index: -1}} {
		check.Equal(t, []any{missing.Producer(), missing.DataType()}, []any{tf.Output{}, tf.DataType(0)})
	}
}
