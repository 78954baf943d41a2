//go:build cgo

package tf_test

import (
	"bytes"
	"testing"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

// addStagingOp adds one of TensorFlow's staging ops, on an area whose elements are one int32.
func addStagingOp(scope *op.Scope, opType string, inputs ...tf.Input) *tf.Operation {
	area := map[string]any{"dtypes": []tf.DataType{tf.Int32}, "shared_name": "area"}
	return scope.AddOperation(tf.OpSpec{Type: opType, Input: inputs, Attrs: area})
}

func TestAnUnstageWaitsForAStageOfItsOwnStep(t *testing.T) {
	r := tftest.NewRig(t)
	get := addStagingOp(r.Scope, "Unstage").Output(0)
	put := addStagingOp(r.Scope, "Stage", tf.OutputList{r.Const(int32(1))})
	for range 5000 {
		check.Equal(t, r.Do(get, put), []any{int32(1)})
	}
}

func TestAFailedStepEndsItsUnstage(t *testing.T) {
	r := tftest.NewRig(t)
	get := addStagingOp(r.Scope, "Unstage").Output(0)
	failure := op.Assert(r.Scope, r.Opaque(false), []tf.Output{r.Const("on purpose")})
	check.Fails(t, check.ErrorOf(r.Run(nil, []tf.Output{get}, []*tf.Operation{failure})), tf.InvalidArgument)
	r.Do(addStagingOp(r.Scope, "Stage", tf.OutputList{r.Const(int32(1))}))
	r.Gives(get, int32(1))
}

func TestAnUnstageMustFitItsElement(t *testing.T) {
	r := tftest.NewRig(t)
	r.Do(addStagingOp(r.Scope, "Stage", tf.OutputList{r.Const(int32(1))}))
	pair := map[string]any{"dtypes": []tf.DataType{tf.Int32, tf.Int32}, "shared_name": "area"}
	get := r.Scope.AddOperation(tf.OpSpec{Type: "Unstage", Attrs: pair})
	r.Fails(get, tf.InvalidArgument, "Mismatch stage/unstage: 1 vs. 2")
}

func TestClearResourcesEmptiesStagingAreas(t *testing.T) {
	r := tftest.NewRig(t)
	size := addStagingOp(r.Scope, "StageSize").Output(0)
	r.Do(addStagingOp(r.Scope, "Stage", tf.OutputList{r.Const(int32(1))}))
	r.Gives(size, int32(1))
	check.OK(t, r.ClearResources())
	r.Gives(size, int32(0))
}

// countdownLoop returns a graph that counts "start" down to 0, and passes each number through a staging
// area. Its result is "Exit".
func countdownLoop() *tf.Graph {
	s := op.NewScope()
	add := func(opType, name string, inputs ...tf.Input) *tf.Operation {
		return s.AddOperation(tf.OpSpec{Type: opType, Name: name, Input: inputs})
	}
	start := s.AddOperation(tf.OpSpec{Type: "Placeholder", Name: "start", Attrs: map[string]any{"dtype": tf.Int32}})
	enter := s.AddOperation(tf.OpSpec{
		Type: "Enter", Input: []tf.Input{start.Output(0)}, Attrs: map[string]any{"frame_name": "loop"},
	}).Output(0)
	number := add("Merge", "", tf.OutputList{enter, add("Identity", "stub", enter).Output(0)}).Output(0)
	positive := op.Greater(s, number, op.ZerosLike(s, number))
	branches := add("Switch", "", number, add("LoopCond", "", positive).Output(0))
	add("Exit", "", branches.Output(0))
	put := addStagingOp(s, "Stage", tf.OutputList{branches.Output(1)})
	got := addStagingOp(s.WithControlDependencies(put), "Unstage").Output(0)
	add("NextIteration", "next", op.Sub(s, got, op.OnesLike(s, got)))

	// A cycle cannot be built one operation at a time, so Merge's input is rewritten in the GraphDef.
	const inputField = "\x1a\x04" // The tag of NodeDef.input, and a length of 4.
	def := bytes.Replace(export(check.Must(s.Finalize())), []byte(inputField+"stub"), []byte(inputField+"next"), 1)
	graph := tf.NewGraph()
	check.Must(0, graph.Import(def, ""))
	return graph
}

// Quick steps would move the loop to the caller's thread, where a long one overflows the stack.
func TestALongLoopMayStageAfterManyShortOnes(t *testing.T) {
	r := tftest.RigFor(t, countdownLoop())
	start, end := check.Must(r.Graph.Output("start")), check.Must(r.Graph.Output("Exit"))
	for i := range 1000 {
		count := int32(0)
		if i%200 == 199 {
			count = 10_000
		}
		check.Equal(t, r.Do(tftest.Feeds{start: tensor(count)}, end), []any{int32(0)})
	}
}
