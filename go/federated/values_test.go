//go:build cgo

package federated_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedgraph"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// These tests of values need TensorFlow. The others are in package tffvalue.

func TestSequenceFromADatasetAListOrRows(t *testing.T) {
	dataset := invoke(t, localFactory(t, federated.StackConfig{}), doubledRange, nil)
	column := check.Must(plasma.NewTensor([]int64{0, 2, 4, 6, 8}, 5))
	rows := check.Must(federated.Rows(fedtest.Type("int64"), 0, column))
	for _, value := range []any{dataset, []int{0, 2, 4, 6, 8}, rows} {
		fedtest.RoundTrip(t, value, "int64*", "", "(0,2,4,6,8)", "int64*")
	}
	fedtest.RoundTrip(t, []int{}, "int64*", "", "()", "int64*")
	batches := check.Must(federated.Rows(fedtest.Type("int64[?]"), 2, column))
	fedtest.RoundTrip(t, batches, "", "", "([0 2],[4 6],[8])", "int64[?]*")
	err := check.ErrorOf(federated.Rows(fedtest.Type("int64[2]"), 2, column))
	check.Fails(t, err, tf.InvalidArgument, "int64[?]", "int64[2]")
}

func TestSequenceElementsAreFlattenedInSortedOrder(t *testing.T) {
	fedtest.RoundTrip(t, [][]any{{1, "a"}}, "<y=int32,x=str>*", "", "(<y=1,x=a>)", "<y=int32,x=str>*")
	both := fedgraph.Function("(<y=int32,x=str>* -> <str,int32>*)", func(_ *fedgraph.Graph, in []string) []string {
		return in
	})
	check.Equal(t, invokeLocally(t, both, [][]any{{1, "a"}}), "(<a,1>)")
}

func TestSequenceOfRaggedStrings(t *testing.T) {
	const raggedWords = "<flat_values=str[?],nested_row_splits=<int64[?]>>"
	fedtest.RoundTrip(t, [][][]string{{{"a", "b", "c"}}, {{"d", "e"}}}, raggedWords+"*", "",
		"(<flat_values=[a b c],nested_row_splits=<[0 3]>>,<flat_values=[d e],nested_row_splits=<[0 2]>>)",
		raggedWords+"*")
}

func TestParsedComputationCanBeInvoked(t *testing.T) {
	data, _, err := federated.Serialize(fedtest.Lambda("(int32 -> int32)", fedtest.Apply(addOne, fedtest.X)), nil)
	check.OK(t, err)
	computation := tfproto.Read(data).Child(2).Data
	check.Equal(t, invokeLocally(t, check.Must(federated.ParseComputation(computation)), 1), "2")
	truncated := computation[:len(computation)-1]
	check.Fails(t, check.ErrorOf(federated.ParseComputation(truncated)), tf.InvalidArgument, "malformed")
}

func TestTensorFlowTensorsAreCopiedAlsoInsideAStruct(t *testing.T) {
	numbers, word := check.Must(tf.NewTensor([]int32{1, 2})), check.Must(tf.NewTensor("a"))
	value := check.Must(federated.NewValue([]any{numbers, word}, fedtest.Type("<int64[2],str>")))
	numbers.Close()
	word.Close()
	check.Equal(t, []string{fedtest.Show(value), typeOf(value)}, []string{"<[1 2],a>", "<int64[2],str>"})
	check.Fails(t, check.ErrorOf(federated.NewValue(numbers, nil)), tf.FailedPrecondition, "closed")
}

func TestTensorsConvertToAndFromGoAsThoseOfPackageTFDo(t *testing.T) {
	check.Property(t, func(t *rapid.T) {
		dtype := tf.DataType(rapid.IntRange(int(tf.Float), int(tf.Float4e2m1fn)).Draw(t, "dtype"))
		shape := rapid.SliceOfN(rapid.Int64Range(0, 3), 0, 3).Draw(t, "shape")
		original, err := tf.Zeros(dtype, shape...)
		if err != nil {
			t.Skip("the dtype has no elements that Go can see")
		}
		defer original.Close()
		if content, err := original.Bytes(); err == nil && dtype != tf.Bool {
			copy(content, rapid.SliceOfN(rapid.Byte(), len(content), len(content)).Draw(t, "content"))
		}
		stored, err := original.ToPlasma()
		if err != nil {
			t.Skip("the store lacks the dtype")
		}
		// The values are compared as text, because a NaN does not equal itself.
		want := original.Value()
		check.Equal(t, fmt.Sprintf("%#v", federated.Tensor{Tensor: stored}.Value()), fmt.Sprintf("%#v", want))
		theirs := check.Must(tf.NewTensor(want))
		defer theirs.Close()
		ours := fedtest.Value(want, "")
		check.Equal(t, typeOf(ours), typeOf(fedtest.Value(theirs, "")))
		check.Equal(t, string(ours.(federated.Tensor).Bytes()), string(check.Must(theirs.ToPlasma()).Bytes()))
	})
}
