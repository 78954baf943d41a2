package tffvalue_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensor/layout"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/fedtest"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
)

var message = fedtest.Message

// addOne is never run here, so its graph only has to be some bytes.
var addOne = &tffvalue.TensorFlow{
	Type:      fedtest.Type("(int32 -> int32)"),
	Graph:     []byte("a graph"),
	Parameter: &tffvalue.Binding{Tensor: "x:0"},
	Result:    tffvalue.Binding{Tensor: "y:0"},
}

func typeOf(value tffvalue.Value) string { return check.Must(tffvalue.TypeOf(value)).String() }

func refuses(t *testing.T, value any, as string, phrases ...string) {
	t.Helper()
	_, _, err := tffvalue.Serialize(value, fedtest.Type(as))
	check.Fails(t, err, tfcode.InvalidArgument, phrases...)
}

func TestScalarAndVectorKeepValueAndType(t *testing.T) {
	fedtest.RoundTrip(t, 10.0, "float32", "float32", "10", "float32")
	fedtest.RoundTrip(t, []int{10, 20, 30}, "int32[3]", "int32[3]", "[10 20 30]", "int32[3]")
}

func TestDecodingWithNoHintKeepsDTypeAndShape(t *testing.T) {
	fedtest.RoundTrip(t, float32(25), "", "", "25", "float32")
	fedtest.RoundTrip(t, []float32{1, 2}, "", "", "[1 2]", "float32[2]")
	fedtest.RoundTrip(t, [][]float32{{1}, {2}}, "", "", "[[1] [2]]", "float32[2,1]")
}

func TestCastsBetweenIntAndFloat(t *testing.T) {
	fedtest.RoundTrip(t, int32(10), "float32", "", "10", "float32")
	fedtest.RoundTrip(t, float32(10), "int32", "", "10", "int32")
}

func TestCastWidensIntegers(t *testing.T) {
	fedtest.RoundTrip(t, []int32{1, 2, 3}, "int64[3]", "", "[1 2 3]", "int64[3]")
}

func TestCastThatChangesAValueIsAnError(t *testing.T) {
	for as, value := range map[string]any{
		"int32": 10.5, "int8": 128, "uint64": -1, "int64": uint64(1 << 63), "float64": 1i, "complex64": 1e39i,
		"float16": 65520, "bfloat16": -3.4e38, "int16": math.NaN(), "uint8": 1i, "float32[2]": []float64{1, 1e300},
	} {
		refuses(t, value, as, "would change", as)
	}
	refuses(t, "1", "int32", "cannot be cast")
	refuses(t, 1, "bool", "cannot be cast")
	refuses(t, [][]int{{1}, {2, 3}}, "int32[2,?]", "equally long")
}

// NumPy gives the same numbers.
func TestCastToAFloatRounds(t *testing.T) {
	for _, c := range []struct {
		value any
		as    string
		want  any
	}{
		{0.1, "float32", float32(0.1)},
		{1<<24 + 1, "float32", float32(1 << 24)},
		{int64(1<<53 + 1), "float64", float64(1 << 53)},
		{0.1 + 0.2i, "complex64", complex64(0.1 + 0.2i)},
		{[]float64{0.1, -65519, 2049, 2051}, "float16[4]", []float32{0.0999755859375, -65504, 2048, 2052}},
		{[]float64{0x1p-25, 0x1.1p-25, 0x1.ffcp-15}, "float16[3]", []float32{0, 0x1p-24, 0x1p-14}},
		{[]float32{0.1, 257, 259}, "bfloat16[3]", []float32{0.10009765625, 256, 260}},
	} {
		check.Equal(t, fedtest.Value(c.value, c.as).(tffvalue.Tensor).Value(), c.want)
	}
}

func TestCastToFloat32AgreesWithGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	values, want := make([]float64, 10000), make([]float32, 10000)
	for i := range values { // They have a few more bits than fit, so that many are ties.
		values[i] = math.Ldexp(float64(random.IntN(1<<27)-1<<26), random.IntN(280)-180)
		want[i] = float32(values[i])
	}
	check.Equal(t, fedtest.Value(values, "float32[?]").(tffvalue.Tensor).Value(), any(want))
}

func TestCastsToHalfFloatsHaveTheRightBits(t *testing.T) {
	values := []float64{1, -2, 0x1p-24, math.Inf(1)}
	halves := fedtest.Value(values, "float16[4]").(tffvalue.Tensor)
	check.Equal(t, halves.Bytes(), []byte{0, 0x3c, 0, 0xc0, 1, 0, 0, 0x7c})
	bfloats := fedtest.Value(values, "bfloat16[4]").(tffvalue.Tensor)
	check.Equal(t, bfloats.Bytes(), []byte{0x80, 0x3f, 0, 0xc0, 0x80, 0x33, 0x80, 0x7f})
}

func TestUnknownDimensionDecodesAsKnown(t *testing.T) {
	fedtest.RoundTrip(t, []float64{1, 2}, "float32[?]", "float32[?]", "[1 2]", "float32[2]")
}

func TestStringScalar(t *testing.T) {
	fedtest.RoundTrip(t, "abc", "str", "str", "abc", "str")
	fedtest.RoundTrip(t, []byte("a\xff"), "str", "str", "a\xff", "str")
}

func TestUnnamedStruct(t *testing.T) {
	fedtest.RoundTrip(t, []int{10, 20}, "<int32,int32>", "", "<10,20>", "<int32,int32>")
}

func TestNestedNamedStructTakesTheOrderOfItsType(t *testing.T) {
	const as = "<z=int32,a=<b=str,c=<>>>"
	fedtest.RoundTrip(t, map[string]any{"a": []any{"b", []any{}}, "z": 1}, as, "", "<z=1,a=<b=b,c=<>>>", as)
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
	fedtest.RoundTrip(t, 10, "int32@SERVER", "", "10@server", "int32@SERVER")
	fedtest.RoundTrip(t, []int{10, 20}, "{int32}@CLIENTS", "", "{10,20}@clients", "{int32}@CLIENTS")
}

func decodeMembers(members ...tffvalue.Value) (tffvalue.Type, error) {
	body := message(1, message(1, message(2, message(1, "clients"))))
	for _, member := range members {
		data, _, _ := tffvalue.Serialize(member, nil)
		body.Bytes(2, data)
	}
	_, decoded, err := tffvalue.Deserialize(message(5, body).Encode(), nil)
	return decoded, err
}

func TestUndeclaredMemberTypeIsPromoted(t *testing.T) {
	named, unnamed := fedtest.Value([]int{10}, "<a=int32>"), fedtest.Tuple(10)
	check.Equal(t, check.Must(decodeMembers(named, unnamed)).String(), "{<a=int32>}@CLIENTS")
	check.Equal(t, check.Must(decodeMembers(unnamed, named)).String(), "{<a=int32>}@CLIENTS")
}

func TestUndeclaredMembersOfTwoTypesAreAnError(t *testing.T) {
	_, err := decodeMembers(fedtest.Value(10, "int32"), fedtest.Value(10, "float32"))
	check.Fails(t, err, tfcode.InvalidArgument, "int32", "float32")
}

const raggedWords = "<flat_values=str[?],nested_row_splits=<int64[?]>>"

func TestRaggedAndSparseTensors(t *testing.T) {
	words := [][]string{{"a", "b"}, {}, {"c"}}
	ragged := fedtest.RoundTrip(t, words, raggedWords, raggedWords,
		"<flat_values=[a b c],nested_row_splits=<[0 2 2 3]>>", "<flat_values=str[3],nested_row_splits=<int64[4]>>")
	check.Equal(t, check.Must(ragged.(tffvalue.Struct).Ragged()), any(words))
	overlong := fedtest.Tuple([]int{1}, []any{[]int{0, 2}})
	check.Fails(t, check.ErrorOf(overlong.Ragged()), tfcode.InvalidArgument, "row splits")

	const sparse = "<indices=int64[1,2],values=float32[1],dense_shape=int64[2]>"
	parts := map[string]any{"indices": [][]int{{0, 1}}, "values": []int{5}, "dense_shape": []int{2, 2}}
	fedtest.RoundTrip(t, parts, sparse, "", "<indices=[[0 1]],values=[5],dense_shape=[2 2]>", sparse)
}

func TestDecodedTensorsCanBeViewed(t *testing.T) {
	for padding := range 8 {
		data, _, _ := tffvalue.Serialize([]any{strings.Repeat("-", padding), []float64{1, 2}}, nil)
		value, _, _ := tffvalue.Deserialize(data, nil)
		decoded := value.(tffvalue.Struct)[1].Value.(tffvalue.Tensor)
		check.Equal(t, check.Must(plasma.Values[float64](decoded.Tensor)), []float64{1, 2})
	}
}

func TestEveryDTypeSurvivesAsAValueAndAsALiteral(t *testing.T) {
	names := strings.Fields(`bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
		float16 bfloat16 float32 float64 complex64 complex128`)
	check.Property(t, func(t *rapid.T) {
		dtype := fedtest.Type(rapid.SampledFrom(names).Draw(t, "dtype")).(tffvalue.TensorType).DType
		shape := rapid.SliceOfN(rapid.Int64Range(0, 3), 0, 3).Draw(t, "shape")
		size, most := int(check.Must(layout.ByteSize(wire.DType(dtype), shape))), byte(255)
		if dtype == plasma.Bool {
			most = 1
		}
		content := rapid.SliceOfN(rapid.ByteMax(most), size, size).Draw(t, "content")
		tensor := fedtest.Value(check.Must(plasma.TensorFromBytes(dtype, content, shape...)), "")
		data, _, err := tffvalue.Serialize([]any{tensor, fedtest.Lambda("( -> int32)", tensor)}, nil)
		check.OK(t, err)
		value, _, err := tffvalue.Deserialize(data, nil)
		check.OK(t, err)
		pair := value.(tffvalue.Struct)
		for _, decoded := range []tffvalue.Value{pair[0].Value, pair[1].Value.(tffvalue.Lambda).Result} {
			check.Equal(t, typeOf(decoded), typeOf(tensor))
			check.Equal(t, string(decoded.(tffvalue.Tensor).Bytes()), string(content))
		}
	})
}

func FuzzDeserialize(f *testing.F) {
	locals := fedtest.Value(map[string]any{"y": 1.5}, "").(tffvalue.Struct)
	block := tffvalue.Block{Locals: locals, Result: fedtest.Apply("federated_map", fedtest.At(0), "a")}
	for _, value := range []any{
		int8(-1), []string{"a", ""}, [][]complex64{{1i}}, map[string]any{"a": true},
		addOne, fedtest.Lambda("(int32* -> bool@SERVER)", block),
		fedtest.Value([]int{1, 2}, "{int32}@CLIENTS"), fedtest.Value([]int{1}, "int64*"),
		tffvalue.Data{Type: fedtest.Type("int32"), URI: "a"},
	} {
		data, _, err := tffvalue.Serialize(value, nil)
		check.OK(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = tffvalue.ParseComputation(tfproto.Read(data).Child(2).Data)
		value, decodedType, err := tffvalue.Deserialize(data, nil)
		if err != nil {
			fedtest.RequireNoRetry(t, err)
			return
		}
		if data, _, err = tffvalue.Serialize(value, nil); err != nil {
			// Encoding adds a type to each literal, which can take a value past the limit on nesting.
			check.Fails(t, err, tfcode.InvalidArgument, "nested")
			return
		}
		_, again, err := tffvalue.Deserialize(data, nil)
		check.OK(t, err)
		check.Equal(t, again.String(), decodedType.String())
	})
}
