//go:build cgo

package tf_test

import (
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func TestAPartialRunComputesNothingTwice(t *testing.T) {
	r := tftest.NewRig(t)
	s := r.Scope
	scale, guess := op.Placeholder(s, tf.Float), op.Placeholder(s, tf.Float, op.PlaceholderShape(tf.ScalarShape()))
	secret := op.Mul(s, scale, op.RandomUniform(s, r.Const([]int32{}), tf.Float))
	miss := op.Sub(s, secret, guess)
	run := check.Must(r.NewPartialRun(outputs{scale, guess}, outputs{secret, miss}, nil))
	refuses := func(feeds tftest.Feeds, fetch tf.Output, cause string) {
		t.Helper()
		check.Fails(t, check.ErrorOf(run.Run(feeds, outputs{fetch}, nil)), tf.InvalidArgument, cause)
	}
	refuses(nil, secret, "can't be computed")
	told := check.Must(run.Run(tftest.Feeds{scale: tensor(float32(9))}, outputs{secret}, nil))[0]
	refuses(nil, secret, "already been fetched")
	refuses(nil, scale, "not specified")
	refuses(nil, tf.Output{}, "nil")
	refuses(tftest.Feeds{guess: tensor("text")}, miss, "takes float32")
	refuses(tftest.Feeds{guess: tensor([]float32{1})}, miss, "takes shape []")
	check.Equal(t, check.Must(run.Run(tftest.Feeds{guess: told}, outputs{miss}, nil))[0].Value(), any(float32(0)))
	refuses(nil, miss, "setup")
}

func TestClosingASessionEndsItsPartialRuns(t *testing.T) {
	r := tftest.NewRig(t)
	types := []tf.DataType{tf.Float}
	input, never := op.Placeholder(r.Scope, tf.Float), op.QueueDequeueV2(r.Scope, op.FIFOQueueV2(r.Scope, types), types)
	idle := check.Must(r.NewPartialRun(outputs{input}, outputs{op.Neg(r.Scope, input)}, nil))
	waiting, ended := check.Must(r.NewPartialRun(nil, never, nil)), make(chan error)
	go func() { ended <- check.ErrorOf(waiting.Run(nil, never, nil)) }()
	r.Blocked(t.Context(), never) // This gives the partial run time to wait too.
	check.OK(t, r.Close())
	check.Fails(t, <-ended, tf.Cancelled)
	check.Fails(t, check.ErrorOf(idle.Run(nil, nil, nil)), tf.FailedPrecondition, "closed")
	check.Fails(t, check.ErrorOf(r.NewPartialRun(nil, never, nil)), tf.FailedPrecondition, "closed")
}

func TestAPartialRunReportsAFailedKernel(t *testing.T) {
	r := tftest.NewRig(t)
	input := op.Placeholder(r.Scope, tf.Float)
	checked := outputs{op.CheckNumerics(r.Scope, op.Log(r.Scope, input), "no logarithm")}
	run := check.Must(r.NewPartialRun(outputs{input}, checked, nil))
	_, err := run.Run(tftest.Feeds{input: tensor(float32(-1))}, checked, nil)
	check.Fails(t, err, tf.InvalidArgument, "no logarithm")
}
