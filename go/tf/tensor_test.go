//go:build cgo

package tf_test

import (
	"bytes"
	"math"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/tftest"
	"github.com/tfplasma/tfplasma/go/tf"
	"github.com/tfplasma/tfplasma/go/tf/op"
)

func TestValuesOfEveryGoTypePassThroughASession(t *testing.T) {
	r := tftest.NewRig(t)
	for dtype, value := range map[tf.DataType]any{
		tf.Float: float32(1.5), tf.Double: [][]float64{{1, 2}, {3, 4}}, tf.Bool: []bool{true, false},
		tf.Int8: []int8{-1}, tf.Int16: []int16{}, tf.Int32: [][]int32{{}, {}}, tf.Int64: [][][]int64{},
		tf.Uint8: []byte("abc"), tf.Uint16: uint16(7), tf.Uint32: []uint32{1 << 31}, tf.Uint64: []uint64{1 << 63},
		tf.Complex64: []complex64{1i}, tf.Complex128: 2 + 3i,
		tf.String: [][]string{{"", "a\x00\xff"}, {"é", strings.Repeat("long", 100)}},
	} {
		made := tensor(value)
		check.Equal(t, made.DataType(), dtype)
		input := op.Placeholder(r.Scope, dtype)
		check.Equal(t, r.Do(tftest.Feeds{input: made}, op.Identity(r.Scope, input), r.Const(made)), []any{value, value})
	}
}

func TestArraysAndNamedTypes(t *testing.T) {
	type celsius float32
	check.Equal(t, tensor([2][1]celsius{{1}, {2}}).Value(), any([][]float32{{1}, {2}}))
	check.Equal(t, tensor([][3]int32{}).Shape(), []int64{0, 3})
}

func TestTypesThatGoLacks(t *testing.T) {
	r := tftest.NewRig(t)
	exact := []float32{0, -2.5, 0x1p-24, 4096, float32(math.Inf(-1))}
	r.Gives(op.Cast(r.Scope, r.Const(exact), tf.Half), exact)
	r.Gives(op.Cast(r.Scope, r.Const(exact), tf.Bfloat16), exact)
	for dtype := tf.Float; dtype <= tf.Float4e2m1fn; dtype++ {
		if dtype == tf.String || dtype == tf.Resource || dtype == tf.Variant {
			_, err := tf.ReadTensor(dtype, nil, &bytes.Buffer{})
			check.Fails(t, err, tf.InvalidArgument, dtype.String())
			continue
		}
		written := check.Must(tf.Zeros(dtype, 2, 3))
		check.Must(written.Bytes())[0] = 1
		var contents bytes.Buffer
		check.Must(written.WriteContentsTo(&contents))
		input := op.Placeholder(r.Scope, dtype)
		read := check.Must(tf.ReadTensor(dtype, []int64{2, 3}, &contents))
		check.Equal(t, r.Do(tftest.Feeds{input: read}, op.Identity(r.Scope, input)), []any{written.Value()})
		check.Equal(t, contents.Len(), 0)
		written.Close()
	}
}

func TestStringsSurviveReshaping(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		texts := rapid.SliceOf(rapid.String()).Draw(t, "texts")
		made := tensor(texts)
		defer made.Close()
		check.OK(t, made.Reshape([]int64{1, int64(len(texts))}))
		check.Equal(t, made.Value(), any([][]string{append([]string{}, texts...)}))
	})
}

func TestAViewOutlivesTheCollector(t *testing.T) {
	view := check.Must(tf.Values[int64](check.Must(tf.Zeros(tf.Int64, 8<<20)))) // So large that freeing unmaps it.
	for range 3 {
		runtime.GC()
	}
	view[len(view)-1]++
	check.Equal(t, view[len(view)-1], 1)
}

func TestMisusedTensorsGiveErrors(t *testing.T) {
	type endless []endless
	closed, none := tensor(int32(1)), (*tf.Tensor)(nil)
	closed.Close()
	closed.Close()
	none.Close()
	for phrase, err := range map[string]error{
		"of nil":                   check.ErrorOf(tf.NewTensor(nil)),
		"unsupported type int":     check.ErrorOf(tf.NewTensor([]int{1})),
		"endless":                  check.ErrorOf(tf.NewTensor(endless{})),
		"mismatched slice lengths": check.ErrorOf(tf.NewTensor([][]int8{{1}, {1, 2}})),
		"unknown size":             check.ErrorOf(tf.Zeros(tf.Float, -1)),
		"too large":                check.ErrorOf(tf.Zeros(tf.Float, 1<<40, 1<<40)),
		"at most 254":              check.ErrorOf(tf.Zeros(tf.Float, make([]int64, 255)...)),
		"dtype 99":                 check.ErrorOf(tf.Zeros(99)),
		"no memory":                check.ErrorOf(tf.Zeros(tf.Float, 1<<55)),
		"read 2 of":                check.ErrorOf(tf.ReadTensor(tf.Float, nil, strings.NewReader("ab"))),
		"holds int32, not float32": check.ErrorOf(tf.Values[float32](tensor(int32(1)))),
		"not plain bytes":          check.ErrorOf(tensor("a").WriteContentsTo(&bytes.Buffer{})),
		"number of elements":       tensor([]int8{1, 2}).Reshape([]int64{3}),
		"is closed":                check.ErrorOf(closed.Bytes()),
		"closed":                   closed.Reshape(nil),
		"is nil":                   check.ErrorOf(tf.Values[int8](none)),
	} {
		check.Fails(t, err, nil, phrase)
	}
	tooManyRows := check.Must(tf.Zeros(tf.Float, 1<<40, 0))
	check.Equal(t, []any{closed.Value(), none.Value(), tooManyRows.Value()}, []any{nil, nil, nil})
}

func TestClosingATensorWhileItIsFed(t *testing.T) {
	r := tftest.NewRig(t)
	input := op.Placeholder(r.Scope, tf.Int32)
	sum := op.Sum(r.Scope, input, r.Const(int32(0)))
	for range 200 {
		fed := tensor([]int32{1, 2, 3})
		var closer sync.WaitGroup
		closer.Go(fed.Close)
		if values, err := r.Try(t.Context(), tftest.Feeds{input: fed}, sum); err == nil {
			check.Equal(t, values, []any{int32(6)})
		} else {
			check.Fails(t, err, tf.FailedPrecondition, "closed")
		}
		closer.Wait()
	}
}

func TestTypeOfIsTheTypeOfValue(t *testing.T) {
	for dtype := tf.Float; dtype <= tf.Uint64; dtype++ {
		for _, shape := range [][]int64{nil, {2, 0}} {
			zeros, _ := tf.Zeros(dtype, shape...) // There is none of a Resource or a Variant.
			check.Equal(t, tf.TypeOf(dtype, shape), reflect.TypeOf(zeros.Value()))
		}
	}
}
