package layout

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

func write(t check.T, tensors []Tensor, grouping Grouping) (data, metadata []byte) {
	plan, err := NewPlan(tensors, grouping)
	check.OK(t, err)
	data = make([]byte, plan.DataSize)
	copy(data, plan.Header)
	return data, plan.Metadata
}

func TestParseFindsWhatWasPlanned(t *testing.T) {
	var all []wire.DType
	for dtype := range 256 {
		if wire.DType(dtype).ItemSize() != 0 {
			all = append(all, wire.DType(dtype))
		}
	}
	check.Property(t, func(t *rapid.T) {
		palette := rapid.SliceOfN(rapid.SampledFrom(all), 1, 2).Draw(t, "dtypes")
		tensors := make([]Tensor, rapid.IntRange(1, 4).Draw(t, "count"))
		for i := range tensors {
			dtype := rapid.SampledFrom(palette).Draw(t, "dtype")
			shape := rapid.SliceOfN(rapid.Int64Range(0, 4), 0, 6).Draw(t, "shape")
			size, err := ByteSize(dtype, shape)
			check.OK(t, err)
			tensors[i] = Tensor{DType: dtype, Shape: shape, Size: size}
		}
		got, err := Parse(write(t, tensors, Grouping(rapid.IntRange(min(len(tensors)-1, 1), 2).Draw(t, "grouping"))))
		check.OK(t, err)
		check.Equal(t, got, tensors)
		check.Equal(t, got[0].Offset%Alignment, 0)
	})
}

func TestLimits(t *testing.T) {
	for phrase, tensors := range map[string][]Tensor{
		"not 0":                 nil,
		"not 65537":             make([]Tensor, MaxTensors+1),
		"at most 254":           {{DType: wire.Int8, Shape: make([]int64, maxRank+1)}},
		"negative or too large": {{DType: wire.Int8, Shape: []int64{1 << 32, 1 << 32}}},
		"cannot have 3 bytes":   {{DType: wire.Float32, Size: 3}},
		"dtype 20":              {{DType: 20}},
	} {
		_, err := NewPlan(tensors, List)
		check.Fails(t, err, wire.InvalidArgument, phrase)
	}
}

func TestStringsRoundTrip(t *testing.T) {
	want := []string{"", "a\x00b", "é"}
	got, err := DecodeStrings(EncodeStrings(want), []int64{3})
	check.OK(t, err)
	check.Equal(t, got, want)
}

func FuzzParse(f *testing.F) {
	for _, seed := range [][]Tensor{
		{{DType: wire.Float32, Shape: []int64{2, 3}, Size: 24}},
		{{DType: wire.String, Shape: []int64{2}, Size: 20}, {DType: wire.Bool, Size: 1}},
	} {
		data, metadata := write(f, seed, Grouping(len(seed)-1))
		f.Add(data, metadata)
	}
	f.Fuzz(func(t *testing.T, data, metadata []byte) {
		tensors, err := Parse(data, metadata)
		if err != nil {
			check.Fails(t, err, wire.InvalidArgument)
		}
		for _, tensor := range tensors {
			check.OK(t, tensor.Check())
			if bytes := data[:len(data):len(data)][tensor.Offset:][:tensor.Size]; tensor.DType == wire.String {
				_, _ = DecodeStrings(bytes, tensor.Shape)
			}
		}
	})
}
