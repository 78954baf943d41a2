//go:build cgo

// Package serving runs one signature of a SavedModel on batches of rows.
package serving

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// withoutSpinning is a ConfigProto with experimental.disable_thread_spinning. Idle threads that spin would take the
// cores that the callers need.
var withoutSpinning = []byte{0x82, 0x01, 2, 0x48, 1}

// A Model is a loaded signature. It is safe for concurrent use.
type Model struct {
	session *tf.Session
	// The inputs and outputs are sorted by name.
	inputNames, outputNames []string
	inputs                  []input
	fetches                 []tf.Output
}

type input struct {
	feed  tf.Output
	dtype tf.DataType
	shape []int64 // It is nil if the rank is unknown, and -1 stands for any size.
}

// Load loads the signature of the SavedModel in a folder. The caller must close the result. It fails if there is no
// such model or signature, or if an input has no first axis that a batch could fill.
func Load(folder, signatureName string) (_ *Model, err error) {
	saved, err := tf.LoadSavedModel(folder, []string{"serve"}, &tf.SessionOptions{Config: withoutSpinning})
	if err != nil {
		return nil, err
	}
	m := &Model{session: saved.Session}
	defer func() {
		if err != nil {
			m.Close()
		}
	}()
	signature, found := saved.Signatures[signatureName]
	if !found {
		return nil, fmt.Errorf("it has no signature %q, only %q",
			signatureName, slices.Sorted(maps.Keys(saved.Signatures)))
	}
	m.inputNames = slices.Sorted(maps.Keys(signature.Inputs))
	m.outputNames = slices.Sorted(maps.Keys(signature.Outputs))
	if len(m.inputNames) == 0 || len(m.outputNames) == 0 {
		return nil, fmt.Errorf("signature %q needs an input and an output", signatureName)
	}
	for _, name := range m.inputNames {
		in, err := findInput(saved.Graph, signature.Inputs[name])
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", name, err)
		}
		m.inputs = append(m.inputs, in)
	}
	for _, name := range m.outputNames {
		fetch, err := saved.Graph.Output(signature.Outputs[name].Name)
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", name, err)
		}
		m.fetches = append(m.fetches, fetch)
	}
	return m, nil
}

func findInput(graph *tf.Graph, info tf.TensorInfo) (in input, err error) {
	in.dtype = info.DType
	if info.Shape.NumDimensions() >= 0 {
		if in.shape, err = info.Shape.ToSlice(); err != nil {
			return in, err
		}
		if len(in.shape) == 0 || in.shape[0] != -1 {
			return in, fmt.Errorf(
				"its shape is %s, but a batch needs a first axis of any size: export it with None there", info.Shape)
		}
	}
	in.feed, err = graph.Output(info.Name)
	return in, err
}

// Close frees the model.
func (m *Model) Close() { _ = m.session.Close() } // Nothing could be done about a failure.

// OutputNames returns the names of what Run gives, in order.
func (m *Model) OutputNames() []string { return m.outputNames }

// WarmUp runs the model on this many rows of zeros, so that the first caller does not pay for its compilation. It
// fails if the model refuses them.
func (m *Model) WarmUp(ctx context.Context, rows int64) error {
	feeds := map[tf.Output]*tf.Tensor{}
	for _, in := range m.inputs {
		shape := []int64{rows}
		for axis := 1; axis < len(in.shape); axis++ {
			shape = append(shape, max(in.shape[axis], -in.shape[axis]))
		}
		zeros, err := tf.Zeros(in.dtype, shape...)
		if err != nil {
			return err
		}
		defer zeros.Close()
		feeds[in.feed] = zeros
	}
	return m.run(ctx, feeds, func([]plasma.Tensor) error { return nil })
}

// Run runs the model on a batch, and passes its outputs to use, after which they are gone. A lone input needs no name.
// It fails if the inputs do not fit the signature, or with the error of the run or of use.
func (m *Model) Run(ctx context.Context, batch *plasma.Batch, use func([]plasma.Tensor) error) error {
	names, inputs := batch.Names, batch.Calls[0]
	isLone := len(m.inputs) == 1 && slices.Equal(names, []string{""})
	if !isLone && !slices.Equal(names, m.inputNames) {
		return fmt.Errorf("the model takes a dict with the keys %q, and got the names %q", m.inputNames, names)
	}
	feeds := make(map[tf.Output]*tf.Tensor, len(inputs))
	for i, in := range m.inputs {
		if err := in.check(inputs[i]); err != nil {
			return fmt.Errorf("input %q %w", m.inputNames[i], err)
		}
		tensor, err := joined(batch, i)
		if err != nil {
			return err
		}
		defer tensor.Close()
		feeds[in.feed] = tensor
	}
	return m.run(ctx, feeds, use)
}

// joined returns one input of a batch. It copies numbers at most once, straight into TensorFlow's memory.
func joined(batch *plasma.Batch, index int) (*tf.Tensor, error) {
	first := batch.Calls[0][index]
	if len(batch.Calls) == 1 || first.DType() == plasma.String {
		whole, err := batch.Input(index)
		if err != nil {
			return nil, err
		}
		return tf.FromPlasma(whole)
	}
	parts := make([]io.Reader, len(batch.Calls))
	for i, call := range batch.Calls {
		parts[i] = bytes.NewReader(call[index].Bytes())
	}
	shape := first.Shape()
	shape[0] = batch.Rows()
	return tf.ReadTensor(tf.DataType(first.DType()), shape, io.MultiReader(parts...))
}

func (in input) check(given plasma.Tensor) error {
	fits := func(declared, size int64) bool { return declared == -1 || declared == size }
	switch {
	case tf.DataType(given.DType()) != in.dtype:
		return fmt.Errorf("must be %s, not %s", plasma.DType(in.dtype), given.DType())
	case in.shape != nil && !slices.EqualFunc(in.shape, given.Shape(), fits):
		return fmt.Errorf("must have shape %s, whose first axis is the rows, not %v",
			tf.MakeShape(in.shape...), given.Shape())
	}
	return nil
}

func (m *Model) run(ctx context.Context, feeds map[tf.Output]*tf.Tensor, use func([]plasma.Tensor) error) error {
	fetched, err := m.session.RunContext(ctx, feeds, m.fetches, nil)
	outputs := make([]plasma.Tensor, len(fetched))
	for i, tensor := range fetched {
		defer tensor.Close()
		var conversionErr error
		outputs[i], conversionErr = tensor.ToPlasma()
		err = errors.Join(err, conversionErr)
	}
	if err != nil {
		return err
	}
	return use(outputs)
}
