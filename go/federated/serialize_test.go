//go:build cgo

package federated_test

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/federated"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// roundTrip serializes as one type, which it must get back, and decodes with a hint.
func roundTrip(t *testing.T, value any, as, hint, want, wantType string) federated.Value {
	t.Helper()
	data, serializedType, err := federated.Serialize(value, fedtest.Type(as))
	check.OK(t, err)
	if as != "" {
		check.Equal(t, serializedType.String(), as)
	}
	decoded, decodedType, err := federated.Deserialize(data, fedtest.Type(hint))
	check.OK(t, err)
	check.Equal(t, []string{fedtest.Show(decoded), decodedType.String()}, []string{want, wantType})
	return decoded
}

func refuses(t *testing.T, value any, as string, phrases ...string) {
	t.Helper()
	_, _, err := federated.Serialize(value, fedtest.Type(as))
	check.Fails(t, err, tf.InvalidArgument, phrases...)
}

func TestScalarAndVectorKeepValueAndType(t *testing.T) {
	roundTrip(t, 10.0, "float32", "float32", "10", "float32")
	roundTrip(t, []int{10, 20, 30}, "int32[3]", "int32[3]", "[10 20 30]", "int32[3]")
}

func TestDecodingWithNoHintKeepsDTypeAndShape(t *testing.T) {
	roundTrip(t, float32(25), "", "", "25", "float32")
	roundTrip(t, []float32{1, 2}, "", "", "[1 2]", "float32[2]")
	roundTrip(t, [][]float32{{1}, {2}}, "", "", "[[1] [2]]", "float32[2,1]")
}

func TestCastsBetweenIntAndFloat(t *testing.T) {
	roundTrip(t, int32(10), "float32", "", "10", "float32")
	roundTrip(t, float32(10), "int32", "", "10", "int32")
}

func TestCastWidensIntegers(t *testing.T) {
	roundTrip(t, []int32{1, 2, 3}, "int64[3]", "", "[1 2 3]", "int64[3]")
}

func TestCastThatChangesAValueIsAnError(t *testing.T) {
	for as, value := range map[string]any{
		"int32": 10.5, "int8": 128, "uint64": -1, "int64": uint64(1 << 63), "float32": 0.1, "float64": int64(1<<53 + 1),
		"float16": 65536, "bfloat16": 257, "int16": math.NaN(), "uint8": 1i, "float32[2]": []float64{1, 1e300},
	} {
		refuses(t, value, as, "would change", as)
	}
	refuses(t, "1", "int32", "cannot be cast")
	refuses(t, 1, "bool", "cannot be cast")
	refuses(t, [][]int{{1}, {2, 3}}, "int32[2,?]", "equally long")
}

func TestCastsToHalfFloatsHaveTheRightBits(t *testing.T) {
	values := []float64{1, -2, 0x1p-24, math.Inf(1)}
	check.Equal(t, fedtest.Value(values, "float16[4]").(federated.Tensor).Bytes(), []byte{0, 0x3c, 0, 0xc0, 1, 0, 0, 0x7c})
	check.Equal(t, fedtest.Value(values, "bfloat16[4]").(federated.Tensor).Bytes(), []byte{0x80, 0x3f, 0, 0xc0, 0x80, 0x33, 0x80, 0x7f})
}

func TestUnknownDimensionDecodesAsKnown(t *testing.T) {
	roundTrip(t, []float64{1, 2}, "float32[?]", "float32[?]", "[1 2]", "float32[2]")
}

func TestStringScalar(t *testing.T) {
	roundTrip(t, "abc", "str", "str", "abc", "str")
	roundTrip(t, []byte("a\xff"), "str", "str", "a\xff", "str")
}

func TestUnnamedStruct(t *testing.T) {
	roundTrip(t, []int{10, 20}, "<int32,int32>", "", "<10,20>", "<int32,int32>")
}

func TestNestedNamedStructTakesTheOrderOfItsType(t *testing.T) {
	const as = "<z=int32,a=<b=str,c=<>>>"
	roundTrip(t, map[string]any{"a": []any{"b", []any{}}, "z": 1}, as, "", "<z=1,a=<b=b,c=<>>>", as)
}

func TestStructWithTooFewElementsStatesBothCounts(t *testing.T) {
	refuses(t, map[string]int{"a": 1}, "<a=int32,b=int32>", "1 elements given, 2 required")
}

func TestMismatchShowsBothTypes(t *testing.T) {
	refuses(t, []int32{1, 2}, "int32[3]", "int32[2]", "int32[3]")
	refuses(t, fedtest.Value([]int{1}, "<a=int32>"), "<b=int32>", "<a=int32>", "<b=int32>")
	refuses(t, fedtest.Value(1, "int32@SERVER"), "{int32}@CLIENTS", "int32@SERVER", "{int32}@CLIENTS")
	refuses(t, fedtest.Value([]int{1}, "int32*"), "int64*", "int32*", "int64*")
	refuses(t, addOne, "(bool -> int32)", "(int32 -> int32)", "(bool -> int32)")
}

func TestValuesAtServerAndAtClients(t *testing.T) {
	roundTrip(t, 10, "int32@SERVER", "", "10@server", "int32@SERVER")
	roundTrip(t, []int{10, 20}, "{int32}@CLIENTS", "", "{10,20}@clients", "{int32}@CLIENTS")
}

func decodeMembers(members ...federated.Value) (federated.Type, error) {
	body := message(1, message(1, message(2, message(1, "clients"))))
	for _, member := range members {
		data, _, _ := federated.Serialize(member, nil)
		body.Bytes(2, data)
	}
	_, decoded, err := federated.Deserialize(message(5, body).Encode(), nil)
	return decoded, err
}

func TestUndeclaredMemberTypeIsPromoted(t *testing.T) {
	named, unnamed := fedtest.Value([]int{10}, "<a=int32>"), fedtest.Tuple(10)
	check.Equal(t, check.Must(decodeMembers(named, unnamed)).String(), "{<a=int32>}@CLIENTS")
	check.Equal(t, check.Must(decodeMembers(unnamed, named)).String(), "{<a=int32>}@CLIENTS")
}

func TestUndeclaredMembersOfTwoTypesAreAnError(t *testing.T) {
	_, err := decodeMembers(fedtest.Value(10, "int32"), fedtest.Value(10, "float32"))
	check.Fails(t, err, tf.InvalidArgument, "int32", "float32")
}

func TestSequenceFromADatasetAListOrRows(t *testing.T) {
	dataset := invoke(t, localFactory(t, federated.StackConfig{}), doubledRange, nil)
	column := check.Must(plasma.NewTensor([]int64{0, 2, 4, 6, 8}, 5))
	for _, value := range []any{dataset, []int{0, 2, 4, 6, 8}, check.Must(federated.Rows(fedtest.Type("int64"), 0, column))} {
		roundTrip(t, value, "int64*", "", "(0,2,4,6,8)", "int64*")
	}
	roundTrip(t, []int{}, "int64*", "", "()", "int64*")
	roundTrip(t, check.Must(federated.Rows(fedtest.Type("int64[?]"), 2, column)), "", "", "([0 2],[4 6],[8])", "int64[?]*")
	check.Fails(t, check.ErrorOf(federated.Rows(fedtest.Type("int64[2]"), 2, column)), tf.InvalidArgument, "int64[?]", "int64[2]")
}

func TestSequenceElementsAreFlattenedInSortedOrder(t *testing.T) {
	roundTrip(t, [][]any{{1, "a"}}, "<y=int32,x=str>*", "", "(<y=1,x=a>)", "<y=int32,x=str>*")
	both := fedtest.Function("(<y=int32,x=str>* -> <str,int32>*)", func(_ *fedtest.Graph, in []string) []string { return in })
	check.Equal(t, invokeLocally(t, both, [][]any{{1, "a"}}), "(<a,1>)")
}

const raggedWords = "<flat_values=str[?],nested_row_splits=<int64[?]>>"

func TestSequenceOfRaggedStrings(t *testing.T) {
	roundTrip(t, [][][]string{{{"a", "b", "c"}}, {{"d", "e"}}}, raggedWords+"*", "",
		"(<flat_values=[a b c],nested_row_splits=<[0 3]>>,<flat_values=[d e],nested_row_splits=<[0 2]>>)", raggedWords+"*")
}

func TestRaggedAndSparseTensors(t *testing.T) {
	words := [][]string{{"a", "b"}, {}, {"c"}}
	ragged := roundTrip(t, words, raggedWords, raggedWords,
		"<flat_values=[a b c],nested_row_splits=<[0 2 2 3]>>", "<flat_values=str[3],nested_row_splits=<int64[4]>>")
	check.Equal(t, check.Must(ragged.(federated.Struct).Ragged()), any(words))
	check.Fails(t, check.ErrorOf(fedtest.Tuple([]int{1}, []any{[]int{0, 2}}).Ragged()), tf.InvalidArgument, "row splits")

	const sparse = "<indices=int64[1,2],values=float32[1],dense_shape=int64[2]>"
	parts := map[string]any{"indices": [][]int{{0, 1}}, "values": []int{5}, "dense_shape": []int{2, 2}}
	roundTrip(t, parts, sparse, "", "<indices=[[0 1]],values=[5],dense_shape=[2 2]>", sparse)
}

func TestDecodedTensorsCanBeViewed(t *testing.T) {
	for padding := range 8 {
		data, _, _ := federated.Serialize([]any{strings.Repeat("-", padding), []float64{1, 2}}, nil)
		value, _, _ := federated.Deserialize(data, nil)
		check.Equal(t, check.Must(plasma.Values[float64](value.(federated.Struct)[1].Value.(federated.Tensor).Tensor)), []float64{1, 2})
	}
}

func TestEveryDTypeSurvivesAsAValueAndAsALiteral(t *testing.T) {
	names := strings.Fields("bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128")
	check.Property(t, func(t *rapid.T) {
		dtype := fedtest.Type(rapid.SampledFrom(names).Draw(t, "dtype")).(federated.TensorType).DType
		shape := rapid.SliceOfN(rapid.Int64Range(0, 3), 0, 3).Draw(t, "shape")
		size, most := int(check.Must(layout.ByteSize(layout.DType(dtype), shape))), byte(255)
		if dtype == plasma.Bool {
			most = 1
		}
		content := rapid.SliceOfN(rapid.ByteMax(most), size, size).Draw(t, "content")
		tensor := fedtest.Value(check.Must(plasma.TensorFromBytes(dtype, content, shape...)), "")
		data, _, err := federated.Serialize([]any{tensor, fedtest.Lambda("( -> int32)", tensor)}, nil)
		check.OK(t, err)
		value, _, err := federated.Deserialize(data, nil)
		check.OK(t, err)
		pair := value.(federated.Struct)
		for _, decoded := range []federated.Value{pair[0].Value, pair[1].Value.(federated.Lambda).Result} {
			check.Equal(t, typeOf(decoded), typeOf(tensor))
			check.Equal(t, string(decoded.(federated.Tensor).Bytes()), string(content))
		}
	})
}

func TestParsedComputationCanBeInvoked(t *testing.T) {
	data, _, err := federated.Serialize(fedtest.Lambda("(int32 -> int32)", fedtest.Apply(addOne, fedtest.X)), nil)
	check.OK(t, err)
	computation := tfproto.Read(data).Child(2).Data
	check.Equal(t, invokeLocally(t, check.Must(federated.ParseComputation(computation)), 1), "2")
	check.Fails(t, check.ErrorOf(federated.ParseComputation(computation[:len(computation)-1])), tf.InvalidArgument, "malformed")
}

func FuzzDeserialize(f *testing.F) {
	block := federated.Block{Locals: fedtest.Value(map[string]any{"y": 1.5}, "").(federated.Struct), Result: fedtest.Apply("federated_map", fedtest.At(0), "a")}
	for _, value := range []any{
		int8(-1), []string{"a", ""}, [][]complex64{{1i}}, map[string]any{"a": true}, addOne, fedtest.Lambda("(int32* -> bool@SERVER)", block),
		fedtest.Value([]int{1, 2}, "{int32}@CLIENTS"), fedtest.Value([]int{1}, "int64*"), federated.Data{Type: fedtest.Type("int32"), URI: "a"},
	} {
		data, _, err := federated.Serialize(value, nil)
		check.OK(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = federated.ParseComputation(tfproto.Read(data).Child(2).Data)
		value, decodedType, err := federated.Deserialize(data, nil)
		if err != nil {
			requireNoRetry(t, err)
			return
		}
		if data, _, err = federated.Serialize(value, nil); err != nil {
			check.Fails(t, err, tf.InvalidArgument, "nested") // A literal gains a type.
			return
		}
		_, again, err := federated.Deserialize(data, nil)
		check.OK(t, err)
		check.Equal(t, again.String(), decodedType.String())
	})
}
