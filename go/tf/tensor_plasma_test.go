//go:build cgo

package tf_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func stored(t *testing.T, client *plasma.Client, value any) (*plasma.Object, plasma.Tensor) {
	id, source := plasma.NewObjectID(), tensor(value)
	defer source.Close()
	check.OK(t, client.PutTensor(t.Context(), id, check.Must(source.ToPlasma())))
	object := check.Must(client.Get(t.Context(), id))
	return object, check.Must(object.Tensors())[0]
}

func TestAStoreBackedTensorSharesAndHoldsItsObject(t *testing.T) {
	_, client := tftest.Store(t)
	object, view := stored(t, client, []float32{1, 2})
	backed := check.Must(tf.FromPlasma(view))
	object.Release()
	check.Equal(t, &check.Must(backed.Bytes())[0] == &view.Bytes()[0], true)

	r := tftest.NewRig(t)
	input := op.Placeholder(r.Scope, tf.Float)
	alias := check.Must(r.Run(tftest.Feeds{input: backed}, []tf.Output{op.Identity(r.Scope, input)}, nil))[0]
	backed.Close()
	check.Equal(t, tftest.Holds(t, client), 1)
	check.Equal(t, alias.Value(), any([]float32{1, 2}))
	alias.Close()
	check.Equal(t, tftest.Holds(t, client), 0)
	check.Fails(t, check.ErrorOf(tf.FromPlasma(view)), tf.InvalidArgument, "released")
}

// The store is mapped read-only, so a write would be a fault.
func TestNoKernelWritesIntoASliceOfTheStore(t *testing.T) {
	_, client := tftest.Store(t)
	row := slices.Repeat([]float32{1}, 16)
	object, view := stored(t, client, [][]float32{row, row})
	backed := check.Must(tf.FromPlasma(view))
	object.Release()

	r := tftest.NewRig(t)
	input, variable := op.Placeholder(r.Scope, tf.Float), op.VarHandleOp(r.Scope, tf.Float, tf.Shape{})
	r.Do(tftest.Feeds{input: backed}, op.AssignVariableOp(r.Scope, variable, op.Unpack(r.Scope, input, 2)[1]))
	backed.Close()
	check.Equal(t, tftest.Holds(t, client), 1)
	r.Do(op.AssignAddVariableOp(r.Scope, variable, r.Const(row)))
	r.Gives(op.ReadVariableOp(r.Scope, variable, tf.Float), slices.Repeat([]float32{2}, 16))
	check.Equal(t, tftest.Holds(t, client), 0)
}

func TestWhatCannotBeSharedIsCopied(t *testing.T) {
	_, client := tftest.Store(t)
	for _, value := range []any{[]string{"a", ""}, []int32{}} {
		object, view := stored(t, client, value)
		copied := check.Must(tf.FromPlasma(view))
		object.Release()
		check.Equal(t, tftest.Holds(t, client), 0)
		check.Equal(t, copied.Value(), value)
	}
	check.Equal(t, check.Must(tf.FromPlasma(check.Must(plasma.NewTensor([]int8{1, 2}, 2)))).Value(), any([]int8{1, 2}))
	check.Fails(t, check.ErrorOf(tf.FromPlasma(plasma.Tensor{})), tf.InvalidArgument)
}

func TestTheCollectorEndsAForgottenHold(t *testing.T) {
	_, client := tftest.Store(t)
	object, view := stored(t, client, []float32{1})
	check.Must(tf.FromPlasma(view))
	object.Release()
	check.Eventually(t, "the hold ends", func() bool {
		runtime.GC()
		return tftest.Holds(t, client) == 0
	})
}

func TestTheViewOfAClosedTensorIsRefused(t *testing.T) {
	_, client := tftest.Store(t)
	closed := tensor([]int64{1, 2})
	view := check.Must(closed.ToPlasma())
	closed.Close()
	check.Fails(t, client.PutTensor(t.Context(), plasma.NewObjectID(), view), plasma.ErrInvalid, "closed")
	check.Fails(t, check.ErrorOf(tf.FromPlasma(view)), tf.InvalidArgument, "closed")
}

func TestAKernelThatWritesInPlaceLeavesTheStoreAlone(t *testing.T) {
	_, client := tftest.Store(t)
	object, source := stored(t, client, make([]int32, 64))
	defer object.Release()
	r := tftest.NewRig(t)
	input, fed := op.Placeholder(r.Scope, tf.Int32), check.Must(tf.FromPlasma(source))
	defer fed.Close()
	updated := op.InplaceUpdate(r.Scope, input, r.Const([]int32{0}), r.Const([]int32{7}))
	check.Equal(t, r.Do(updated, tftest.Feeds{input: fed})[0].([]int32)[0], 7)
	check.Equal(t, check.Must(plasma.Values[int32](source))[0], 0)
}
