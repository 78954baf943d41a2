//go:build cgo

package tf_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func field(id protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, id, protowire.BytesType), bytes.Join(parts, nil))
}

// tests/peers/go_session_test.py loads the models that Python and Keras save.
func TestSavedModel(t *testing.T) {
	s := op.NewScope()
	op.Neg(s, op.Placeholder(s, tf.Float))
	text := func(id protowire.Number, value string) []byte { return field(id, []byte(value)) }
	floatScalar := func(id protowire.Number, key, name string) []byte {
		return field(id, text(1, key), field(2, text(1, name), []byte{0x10, byte(tf.Float)}, field(3)))
	}
	signature := field(2, floatScalar(1, "x", "Placeholder:0"), floatScalar(2, "y", "Neg:0"), text(3, "negate"))
	graphDef := export(check.Must(s.Finalize()))
	saved := field(2, field(1, text(4, "serve")), field(2, graphDef), field(5, text(1, "default"), signature))
	directory := t.TempDir()
	check.OK(t, os.WriteFile(filepath.Join(directory, "saved_model.pb"), saved, 0o600))

	model := check.Must(tf.LoadSavedModel(directory, []string{"serve"}, nil))
	defer model.Session.Close()
	check.Equal(t, model.Signatures, map[string]tf.Signature{"default": {
		Inputs:     map[string]tf.TensorInfo{"x": {Name: "Placeholder:0", DType: tf.Float, Shape: tf.ScalarShape()}},
		Outputs:    map[string]tf.TensorInfo{"y": {Name: "Neg:0", DType: tf.Float, Shape: tf.ScalarShape()}},
		MethodName: "negate",
	}})
	feeds := tftest.Feeds{check.Must(model.Graph.Output("Placeholder:0")): tensor(float32(2))}
	fetches := []tf.Output{check.Must(model.Graph.Output("Neg:0"))}
	results := check.Must(model.Session.RunContext(t.Context(), feeds, fetches, nil))
	check.Equal(t, results[0].Value(), any(float32(-2)))

	callable, three := check.Must(model.Signature("default")), check.Must(plasma.NewTensor([]float32{3}))
	outputs := check.Must(callable.Call(t.Context(), map[string]plasma.Tensor{"x": three}))
	y := check.Must(outputs.Tensor("y"))
	check.Equal(t, check.Must(plasma.Values[float32](y)), []float32{-3})
	check.Fails(t, check.ErrorOf(outputs.Tensor("z")), tf.NotFound, `only ["y"]`)
	outputs.Close()
	check.Fails(t, check.ErrorOf(plasma.Values[float32](y)), plasma.ErrInvalid, "closed")
	for cause, inputs := range map[string]map[string]plasma.Tensor{
		`no input "z"`:    {"z": three},
		`"x" is missing`:  {},
		"must be float32": {"x": check.Must(plasma.NewTensor([]int32{3}))},
		"must have shape": {"x": check.Must(plasma.NewTensor([]float32{3}, 1))},
	} {
		_, err := callable.Call(t.Context(), inputs)
		check.Fails(t, err, tf.InvalidArgument, cause, `takes: "x" float32 []`)
	}
	check.Fails(t, check.ErrorOf(model.Signature("other")), tf.NotFound, `only ["default"]`)

	check.Fails(t, check.ErrorOf(tf.LoadSavedModel(directory, []string{"train"}, nil)), tf.NotFound, "train")
	check.Fails(t, check.ErrorOf(tf.LoadSavedModel(directory, nil, nil)), tf.InvalidArgument, "tag")
	check.Fails(t, check.ErrorOf(tf.LoadSavedModel(t.TempDir(), []string{"serve"}, nil)), tf.NotFound)
}

func TestACallCopiesNoInputAndChangesNone(t *testing.T) {
	model := check.Must(tf.LoadSavedModel("testdata/product", []string{"serve"}, nil))
	defer model.Session.Close()
	product := check.Must(model.Signature("serving_default"))
	const count = 1 << 14 // Go aligns a slice of this size to a page.
	ofGo := check.Must(plasma.NewTensor(slices.Repeat([]float32{3}, count), count))
	_, client := tftest.Store(t)
	check.OK(t, client.PutTensor(t.Context(), plasma.ObjectID{}, ofGo))
	object := check.Must(client.Get(t.Context(), plasma.ObjectID{}))
	ofStore := check.Must(object.Tensors())[0]

	for _, pair := range [][2]plasma.Tensor{{ofGo, ofStore}, {ofStore, ofGo}} {
		outputs := check.Must(product.Call(t.Context(), map[string]plasma.Tensor{"price": pair[0], "count": pair[1]}))
		check.Equal(t, &check.Must(outputs.Tensor("price")).Bytes()[0] == &pair[0].Bytes()[0], true)
		total := check.Must(plasma.Values[float32](check.Must(outputs.Tensor("total"))))
		check.Equal(t, total, slices.Repeat([]float32{9}, count))
		check.Equal(t, check.Must(plasma.Values[float32](pair[1])), slices.Repeat([]float32{3}, count))
		outputs.Close()
	}
	object.Release()
	check.Eventually(t, "the outputs' Close has ended the hold", func() bool { return tftest.Holds(t, client) == 0 })
}
