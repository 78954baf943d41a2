//go:build cgo

package tf_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func fifoQueue(r *tftest.Rig) (enqueue *tf.Operation, dequeue tf.Output) {
	types := map[string]any{"component_types": []tf.DataType{tf.Int32}}
	queue := r.Scope.AddOperation(tf.OpSpec{Type: "FIFOQueueV2", Attrs: types}).Output(0)
	element := tf.OutputList{r.Const(int32(7))}
	return r.Scope.AddOperation(tf.OpSpec{Type: "QueueEnqueueV2", Input: []tf.Input{queue, element}}),
		r.Scope.AddOperation(tf.OpSpec{Type: "QueueDequeueV2", Input: []tf.Input{queue}, Attrs: types}).Output(0)
}

func TestAContextEndsItsOwnRunAlone(t *testing.T) {
	r := tftest.NewRig(t)
	enqueue, dequeue := fifoQueue(r)
	nodes := len(r.Graph.Operations())
	ctx, cancel := context.WithCancelCause(t.Context())
	cancelled, patient := r.Blocked(ctx, dequeue), r.Blocked(t.Context(), dequeue)
	reason := errors.New("enough")
	cancel(reason)
	err := check.ErrorOf(cancelled())
	for _, target := range []error{tf.Cancelled, context.Canceled, reason} {
		check.Fails(t, err, target, "was cancelled")
	}
	r.Do(enqueue)
	check.Equal(t, check.Must(patient()), []any{int32(7)})

	ctx = check.Within(t, 50*time.Millisecond)
	err = check.ErrorOf(r.Try(ctx, dequeue))
	check.Fails(t, err, context.DeadlineExceeded)
	check.Equal(t, tf.CodeOf(err), tf.DeadlineExceeded)
	check.Fails(t, check.ErrorOf(r.Try(ctx, enqueue)), tf.DeadlineExceeded, "did not start")
	check.Equal(t, len(r.Graph.Operations()), nodes)
}

func TestAWatchedRunEndsAfterAFailureOrAnUntakenBranch(t *testing.T) {
	r := tftest.NewRig(t)
	_, dequeue := fifoQueue(r)
	failure := op.Assert(r.Scope, r.Const(false), []tf.Output{r.Const("on purpose")})
	check.Fails(t, check.ErrorOf(r.Try(t.Context(), dequeue, failure)), tf.InvalidArgument, "on purpose")

	branches := r.Scope.AddOperation(tf.OpSpec{Type: "Switch", Input: []tf.Input{r.Const(int32(1)), r.Opaque(true)}})
	check.Equal(t, r.Do(op.Neg(r.Scope, branches.Output(0)).Op, branches.Output(1)), []any{int32(1)})
}

func TestARunThatCannotBeCancelledIsLeftBehind(t *testing.T) {
	r := tftest.NewRig(t)
	stuck := addStagingOp(r.Scope, "MapUnstage", r.Const(int64(1)), r.Const([]int32{0}))
	check.Fails(t, r.Cancel(stuck), tf.Cancelled, "cannot be cancelled")
	check.OK(t, r.Close())
}

func TestCloseEndsRuns(t *testing.T) {
	r := tftest.NewRig(t)
	_, dequeue := fifoQueue(r)
	watched, plain := r.Blocked(t.Context(), dequeue), r.Blocked(context.WithoutCancel(t.Context()), dequeue)
	check.OK(t, r.Close())
	check.Fails(t, check.ErrorOf(watched()), tf.Cancelled)
	check.Fails(t, check.ErrorOf(plain()), tf.Cancelled)
	r.Fails(dequeue, tf.FailedPrecondition, "session is closed")
}

func TestRunsRaceWithCancelsAndGrowth(t *testing.T) {
	r := tftest.NewRig(t)
	input := op.Placeholder(r.Scope, tf.Int32)
	var workers sync.WaitGroup
	for seed := range uint64(4) {
		workers.Go(func() {
			random, negated := rand.New(rand.NewPCG(seed, 0)), tf.Output{}
			for i := range int32(1000) {
				if i%100 == 0 {
					negated = op.Neg(r.Scope, input)
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(300))*time.Microsecond)
				values, err := r.Try(ctx, tftest.Feeds{input: tensor(i)}, negated)
				cancel()
				if !errors.Is(err, context.DeadlineExceeded) && (err != nil || values[0] != -i) {
					t.Errorf("-%d gave %v, %v", i, values, err)
				}
			}
		})
	}
	workers.Wait()
}

func TestMisusedSessionsGiveErrors(t *testing.T) {
	r := tftest.NewRig(t)
	input := op.Placeholder(r.Scope, tf.Int32, op.PlaceholderShape(tf.MakeShape(2)))
	negated, foreign := []tf.Output{op.Neg(r.Scope, input)}, op.Const(op.NewScope(), int32(1))
	feed := func(output tf.Output, fed *tf.Tensor) error {
		return check.ErrorOf(r.Run(tftest.Feeds{output: fed}, negated, nil))
	}
	for phrase, err := range map[string]error{
		"must feed a value":        check.ErrorOf(r.Run(nil, negated, nil)),
		"takes int32, not float32": feed(input, tensor([]float32{1, 2})),
		"shape [2], not []":        feed(input, tensor(int32(1))),
		"tensor is nil":            feed(input, nil),
		"another graph":            feed(foreign, tensor(int32(1))),
		"both fed and fetched":     feed(negated[0], tensor([]int32{1, 2})),
		"fetch 0":                  check.ErrorOf(r.Run(nil, []tf.Output{{}}, nil)),
		"target 0":                 check.ErrorOf(r.Run(nil, nil, []*tf.Operation{foreign.Op})),
		"at least one":             check.ErrorOf(r.Run(nil, nil, nil)),
		"session is nil":           check.ErrorOf((*tf.Session)(nil).Run(nil, negated, nil)),
		"ConfigProto":              check.ErrorOf(tf.NewSession(r.Graph, &tf.SessionOptions{Config: []byte("junk")})),
	} {
		check.Fails(t, err, tf.InvalidArgument, phrase)
	}
	values := r.Do(tftest.Feeds{input: tensor([]int32{1, 2})}, negated, negated)
	check.Equal(t, values, []any{[]int32{-1, -2}, []int32{-1, -2}})
}

func TestOpaqueTensorsCanBeFetched(t *testing.T) {
	r := tftest.NewRig(t)
	variable := op.VarHandleOp(r.Scope, tf.Float, tf.ScalarShape())
	handle := check.Must(r.Run(nil, []tf.Output{variable}, nil))[0]
	check.Equal(t, []any{handle.DataType(), handle.Value()}, []any{tf.Resource, nil})
	check.OK(t, handle.Reshape([]int64{1}))
	input := op.Placeholder(r.Scope, tf.Resource)
	_, err := r.Try(t.Context(), tftest.Feeds{input: handle}, op.Identity(r.Scope, input))
	check.Fails(t, err, tf.InvalidArgument, "scalar")
}

// MapUnstage blocks its thread, so its step would hang if it were moved to the caller's thread.
func TestQuickStepsWhoseKernelsBlockGetThreads(t *testing.T) {
	r := tftest.NewRig(t)
	key, indices := r.Const(int64(1)), r.Const([]int32{0})
	get := addStagingOp(r.Scope, "MapUnstage", key, indices)
	put := addStagingOp(r.Scope, "MapStage", key, indices, tf.OutputList{r.Const(int32(1))})
	// The move would come at the second step. After about 90, TensorFlow itself may run both of its map
	// kernels on one thread, which docs/go.md warns of.
	for range 20 {
		check.Equal(t, r.Do(get.Output(0), put), []any{int32(1)})
	}
}

func TestClearResourcesFreesVariables(t *testing.T) {
	r := tftest.NewRig(t)
	variable := op.VarHandleOp(r.Scope, tf.Int32, tf.ScalarShape(), op.VarHandleOpSharedName("counter"))
	assign := op.AssignVariableOp(r.Scope, variable, r.Const(int32(7)))
	read := op.ReadVariableOp(r.Scope, variable, tf.Int32)
	for range 2 {
		r.Do(assign)
		r.Gives(read, int32(7))
		check.OK(t, r.ClearResources())
		r.Fails(read, tf.FailedPrecondition, "counter")
	}
	check.OK(t, r.Close())
	check.Fails(t, r.ClearResources(), tf.FailedPrecondition, "closed")
}
