//go:build cgo

package serving

import (
	"bytes"
	"math"
	"slices"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// values are a tensor of any type, as a probe makes and compares it. It has either numbers or texts.
type values struct {
	shape   []int64
	numbers []float64
	texts   []string
}

func valuesOf(tensor plasma.Tensor) (v values, err error) {
	if v.shape = tensor.Shape(); tensor.DType() == plasma.String {
		v.texts, err = tensor.Strings()
		return v, err
	}
	if tensor, err = cast(tensor, tf.Double); err == nil {
		v.numbers, err = plasma.Values[float64](tensor)
	}
	return v, err
}

func (v values) asTensor(dtype tf.DataType) (plasma.Tensor, error) {
	if dtype == tf.String {
		return plasma.NewStringTensor(v.texts, v.shape...)
	}
	doubles, err := plasma.NewTensor(v.numbers, v.shape...)
	if err != nil {
		return plasma.Tensor{}, err
	}
	return cast(doubles, dtype)
}

// cast returns a converted copy. TensorFlow does the work, because it knows every type.
func cast(tensor plasma.Tensor, to tf.DataType) (none plasma.Tensor, _ error) {
	source, err := tf.FromPlasma(tensor)
	if err != nil {
		return none, err
	}
	defer source.Close()
	graph := tf.NewGraph()
	input, err := graph.AddOperation(tf.OpSpec{Type: "Placeholder", Attrs: map[string]any{"dtype": source.DataType()}})
	if err != nil {
		return none, err
	}
	output, err := graph.AddOperation(
		tf.OpSpec{Type: "Cast", Input: []tf.Input{input.Output(0)}, Attrs: map[string]any{"DstT": to}})
	if err != nil {
		return none, err
	}
	session, err := tf.NewSession(graph, &tf.SessionOptions{Config: withoutSpinning})
	if err != nil {
		return none, err
	}
	defer session.Close()
	results, err := session.Run(map[tf.Output]*tf.Tensor{input.Output(0): source}, []tf.Output{output.Output(0)}, nil)
	if err != nil {
		return none, err
	}
	defer results[0].Close()
	converted, err := results[0].Bytes()
	if err != nil {
		return none, err
	}
	return plasma.TensorFromBytes(plasma.DType(to), bytes.Clone(converted), tensor.Shape()...)
}

func (v values) size() int64 {
	size := int64(1)
	for _, dimension := range v.shape {
		size *= dimension
	}
	return size
}

func (v values) rows() int64 {
	if len(v.shape) == 0 {
		return 0
	}
	return v.shape[0]
}

func (v values) row(index int) values {
	count := int(v.rows())
	numbers, texts := len(v.numbers)/count, len(v.texts)/count
	shape := slices.Concat([]int64{1}, v.shape[1:])
	return values{shape, v.numbers[index*numbers:][:numbers], v.texts[index*texts:][:texts]}
}

func (v values) join(more values) values {
	shape := slices.Concat([]int64{v.rows() + more.rows()}, more.shape[1:])
	return values{shape, slices.Concat(v.numbers, more.numbers), slices.Concat(v.texts, more.texts)}
}

// isCloseTo reports whether no number differs by more than a fraction of the largest.
func (v values) isCloseTo(other values, fraction float64) bool {
	var largest float64
	for _, number := range v.numbers {
		if size := math.Abs(number); size > largest && !math.IsInf(size, 0) {
			largest = size
		}
	}
	isClose := func(a, b float64) bool {
		return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= fraction*largest
	}
	return slices.Equal(v.shape, other.shape) && slices.Equal(v.texts, other.texts) &&
		slices.EqualFunc(v.numbers, other.numbers, isClose)
}
