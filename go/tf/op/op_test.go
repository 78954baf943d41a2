//go:build cgo

package op_test

import (
	_ "embed"
	"errors"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
	"github.com/tfplasma/tfplasma/go/tf/op/internal/wrappers"
)

//go:embed wrappers.go
var committed string

func TestWrappersMatchTheRegistry(t *testing.T) {
	if string(check.Must(wrappers.Generate(tf.RegisteredOps()))) != committed {
		t.Fatal("wrappers.go is out of date: run go generate ./go/tf/op")
	}
}

func TestWrappersOfEachForm(t *testing.T) {
	r := tftest.NewRig(t)
	s, row, one := r.Scope, r.Const([][]float32{{1, 2}}), r.Const(int32(1))
	r.Gives(op.MatMul(s, row, row, op.MatMulTransposeB(true)), [][]float32{{5}})
	r.Gives(op.Cast(s, op.Squeeze(s, row, op.SqueezeAxis([]int64{0})), tf.Int8), []int8{1, 2})
	r.Gives(op.AddN(s, op.Split(s, one, row, 2)), [][]float32{{3}})
	r.Gives(op.HostConst(s, check.Must(tf.NewTensor("text")), tf.String), "text")
	values, indices := op.TopKV2(s, row, one)
	r.Gives([]tf.Output{values, indices}, [][]float32{{2}}, [][]int32{{1}})
}

func TestListsAmongOutputsAreSplit(t *testing.T) {
	r := tftest.NewRig(t)
	s, types := r.Scope, []tf.DataType{tf.Int32, tf.Bool}
	barrier := op.Barrier(s, types, op.BarrierShapes([]tf.Shape{tf.ScalarShape(), tf.ScalarShape()}))
	r.Do(op.BarrierInsertMany(s, barrier, r.Const([]string{"key"}), r.Const([]int32{7}), 0))
	r.Do(op.BarrierInsertMany(s, barrier, r.Const([]string{"key"}), r.Const([]bool{true}), 1))
	_, keys, values := op.BarrierTakeMany(s, barrier, r.Const(int32(1)), types)
	r.Gives(append(values, keys), []int32{7}, []bool{true}, []string{"key"})

	_, keys, values = op.BarrierTakeMany(s, tf.Output{}, r.Const(int32(1)), types)
	check.Equal(t, append(values, keys), []tf.Output{{}})
	check.Fails(t, s.Err(), tf.InvalidArgument, "BarrierTakeMany")
}

func TestNamesDevicesAndDependencies(t *testing.T) {
	r := tftest.NewRig(t)
	s := r.Scope
	var names []string
	scopes := []*op.Scope{s, s, s.SubScope("a"), s.SubScope("a").SubScope("b"), op.NewScopeWithGraph(r.Graph)}
	for _, scope := range scopes {
		names = append(names, op.NoOp(scope).Name())
	}
	check.Equal(t, names, []string{"NoOp", "NoOp_1", "a/NoOp", "a_1/b/NoOp", "NoOp_2"})
	check.Equal(t, op.NoOp(s.WithDevice("/device:CPU:0").SubScope("c")).Device(), "/device:CPU:0")
	failure := op.Assert(s, r.Const(false), []tf.Output{r.Const("ran first")})
	r.Fails(op.NoOp(s.WithControlDependencies(failure).SubScope("d")), tf.InvalidArgument, "ran first")
}

func TestTheFirstErrorIsKept(t *testing.T) {
	s := op.NewScope()
	bad := op.Const(s.SubScope("inner"), 1)
	s.UpdateErr("Later", errors.New("later"))
	check.Equal(t, op.Neg(s, bad), tf.Output{})
	_, err := s.Finalize()
	check.Fails(t, err, tf.InvalidArgument, "Const", "unsupported type int")

	s = op.NewScope()
	check.Must(s.Finalize())
	check.Equal(t, op.NoOp(s), nil)
	check.Fails(t, s.Err(), tf.FailedPrecondition, "finalized")
}
