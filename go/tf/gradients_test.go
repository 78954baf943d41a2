//go:build cgo

package tf_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

type outputs = []tf.Output

func TestGradientsAreSummedAndSeeded(t *testing.T) {
	r := tftest.NewRig(t)
	a, b := r.Const([]float32{2, 3}), r.Const([]float32{5, 7})
	product, square := op.Mul(r.Scope, a, b), op.Square(r.Scope, a)
	r.Gives(product, []float32{10, 21}) // A session that has run gets the gradients too.
	r.Gives(op.Gradients(r.Scope, outputs{product, square}, outputs{a, b}), []float32{9, 13}, []float32{2, 3})
	seeded := check.Must(r.Graph.AddGradients("", outputs{product}, outputs{a}, outputs{r.Const([]float32{1, -2})}))
	r.Gives(seeded, []float32{5, -14})

	slope := op.Gradients(r.Scope.SubScope("first"), outputs{square}, outputs{a}, r.Const([]float32{1, 1}))
	r.Gives(op.Gradients(r.Scope.SubScope("second"), slope, outputs{a}), []float32{2, 2})
	check.Fails(t, check.ErrorOf(r.Graph.AddGradients("first", slope, outputs{a}, nil)), tf.InvalidArgument, "first")
}

func TestGradientsThatCannotBeHadAreErrors(t *testing.T) {
	r := tftest.NewRig(t)
	s, x, foreign := r.Scope, r.Const([]float32{2, 3}), op.Const(op.NewScope(), float32(1))
	y := op.Square(s, x)
	for cause, c := range map[string]struct{ y, x, dx outputs }{
		"at least one y":        {nil, outputs{x}, nil},
		"x 0: the operation is": {outputs{y}, outputs{{}}, nil},
		"another graph":         {outputs{foreign}, outputs{x}, nil},
		"each of the 2":         {outputs{y, y}, outputs{x}, outputs{x}},
		"float32 of shape []":   {outputs{y}, outputs{x}, outputs{r.Const(float32(1))}},
		"float64 of shape [2]":  {outputs{y}, outputs{x}, outputs{r.Const([]float64{1, 1})}},
		"unreachable":           {outputs{y}, outputs{r.Const(float32(1))}, nil},
		"no gradient flows":     {outputs{op.StopGradient(s, y)}, outputs{x}, nil},
	} {
		check.Fails(t, check.ErrorOf(r.Graph.AddGradients("", c.y, c.x, c.dx)), tf.InvalidArgument, cause)
	}
	_, err := r.Graph.AddGradients("", outputs{op.Digamma(s, x)}, outputs{x}, nil)
	check.Fails(t, err, tf.NotFound, "Digamma")
	r.Gives(op.Gradients(s, outputs{y}, outputs{x}), []float32{4, 6})

	check.Equal(t, op.Gradients(s.SubScope("placed").WithDevice("/cpu:0"), outputs{y}, outputs{x}), nil)
	check.Fails(t, s.Err(), tf.Unimplemented, "device")
}
