//go:build cgo

// Package serving runs one signature of a SavedModel on a service's calls.
package serving

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// withoutSpinning is a ConfigProto with experimental.disable_thread_spinning. Idle threads that spin would take the
// cores that the callers need.
var withoutSpinning = []byte{0x82, 0x01, 2, 0x48, 1}

// A Model is a loaded signature. It is safe for concurrent use.
type Model struct {
	// Folder is where it was found.
	Folder   string
	session  *tf.Session
	callable *tf.Callable
}

// Load loads a signature of the SavedModel in a folder, or in its subfolder with the highest number, and warms it up.
// If maxRows is more than 1, calls will share runs of up to that many rows. The caller must close the result. It fails
// if there is no such model or signature, if calls could not fit it, or if they are to share runs and it mixes their
// rows.
func Load(folder, signature string, maxRows int) (*Model, error) {
	folder, err := findVersion(folder)
	if err != nil {
		return nil, err
	}
	m, err := open(folder, signature)
	if err != nil {
		return nil, err
	}
	if err = m.checkInputs(); err == nil && maxRows > 1 {
		if err = m.checkRowsStayApart(signature); err != nil {
			err = fmt.Errorf("%w, so its calls cannot share a run: leave out --max-batch", err)
		}
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	m.warmUp(1, int64(min(maxRows, 256)))
	return m, nil
}

// findVersion follows links at once, so that all of a model's files are of one version.
func findVersion(folder string) (string, error) {
	entries, err := os.ReadDir(folder)
	if info, statErr := os.Stat(folder); statErr == nil && !info.IsDir() {
		err = errors.New(`it is a file, and a SavedModel is a folder: Keras writes one with model.export("folder")`)
	}
	if err != nil {
		return "", err
	}
	hasModel := func(path string) bool {
		return slices.ContainsFunc([]string{"saved_model.pb", "saved_model.pbtxt"}, func(name string) bool {
			_, err := os.Stat(filepath.Join(path, name))
			return err == nil
		})
	}
	found, newest := folder, int64(-1)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if version, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil && version > newest && hasModel(path) {
			found, newest = path, version
		}
	}
	if hasModel(folder) {
		found = folder
	}
	return filepath.EvalSymlinks(found)
}

func open(folder, signature string) (*Model, error) {
	saved, err := tf.LoadSavedModel(folder, []string{"serve"}, &tf.SessionOptions{Config: withoutSpinning})
	if err != nil {
		return nil, err
	}
	m := &Model{Folder: folder, session: saved.Session}
	if m.callable, err = saved.Signature(signature); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close frees the model.
func (m *Model) Close() { _ = m.session.Close() } // Nothing could be done about a failure.

// checkInputs fails if no call could fit the model. All of a call's tensors have the same number of rows.
func (m *Model) checkInputs() error {
	if len(m.callable.Inputs) == 0 || len(m.callable.Outputs) == 0 {
		return errors.New("its signature needs an input and an output")
	}
	for _, name := range slices.Sorted(maps.Keys(m.callable.Inputs)) {
		shape := m.callable.Inputs[name].Shape
		if shape.NumDimensions() == 0 || shape.Size(0) >= 0 && shape.Size(0) != m.fixedRows() {
			return fmt.Errorf("input %q has shape %s, but a call's inputs all have the same first axis: "+
				"export the model with None there", name, shape)
		}
	}
	return nil
}

// fixedRows returns the size that the signature gives its inputs' first axis, or -1.
func (m *Model) fixedRows() int64 {
	rows := int64(-1)
	for _, info := range m.callable.Inputs {
		rows = max(rows, info.Shape.Size(0))
	}
	return rows
}

// shapeFor returns a shape of this many rows for an input. Its other dimensions of any size get the size free.
func shapeFor(info tf.TensorInfo, rows, free int64) []int64 {
	shape := []int64{rows}
	for axis := 1; axis < info.Shape.NumDimensions(); axis++ {
		if shape = append(shape, info.Shape.Size(axis)); shape[axis] < 0 {
			shape[axis] = free
		}
	}
	return shape
}

// warmUp runs the model on zeros, so that the first caller does not pay for its compilation.
func (m *Model) warmUp(rowCounts ...int64) {
	if m.callable.HasEffects() { // A run would change it.
		return
	}
	for _, rows := range slices.Compact(rowCounts) {
		if err := m.runOnZeros(max(rows, m.fixedRows())); err != nil {
			slog.Warn("the model refuses zeros, so its first call will be slow", "error", err)
			return
		}
	}
}

func (m *Model) runOnZeros(rows int64) error {
	inputs := map[string]plasma.Tensor{}
	for name, info := range m.callable.Inputs {
		zeros, err := tf.Zeros(info.DType, shapeFor(info, rows, 1)...)
		if err != nil {
			return err
		}
		defer zeros.Close()
		if inputs[name], err = zeros.ToPlasma(); err != nil {
			return err
		}
	}
	return m.call(context.Background(), inputs, func(map[string]plasma.Tensor) error { return nil })
}

// Run runs the model once on a batch, and passes its outputs to use, after which they are gone. It fails if the inputs
// do not fit the signature, or with the error of the run or of use.
func (m *Model) Run(ctx context.Context, batch *plasma.Batch, use func(map[string]plasma.Tensor) error) error {
	inputs := make(map[string]plasma.Tensor, len(batch.Names))
	for i, name := range batch.Names {
		input, free, err := joined(batch, i)
		if err != nil {
			return err
		}
		defer free()
		inputs[name] = input
	}
	if len(inputs) < len(batch.Names) {
		return fmt.Errorf("the model takes a dict with the keys %q, and got a list",
			slices.Sorted(maps.Keys(m.callable.Inputs)))
	}
	return m.call(ctx, inputs, use)
}

// joined returns one input of a batch. It copies numbers at most once, straight into TensorFlow's memory.
func joined(batch *plasma.Batch, index int) (_ plasma.Tensor, free func(), _ error) {
	first := batch.Calls[0][index]
	if len(batch.Calls) == 1 || first.DType() == plasma.String {
		whole, err := batch.Input(index)
		return whole, func() {}, err
	}
	parts := make([]io.Reader, len(batch.Calls))
	for i, call := range batch.Calls {
		parts[i] = bytes.NewReader(call[index].Bytes())
	}
	shape := first.Shape()
	shape[0] = batch.Rows()
	tensor, err := tf.ReadTensor(tf.DataType(first.DType()), shape, io.MultiReader(parts...))
	if err != nil {
		return plasma.Tensor{}, nil, err
	}
	whole, err := tensor.ToPlasma()
	return whole, tensor.Close, err
}

func (m *Model) call(
	ctx context.Context, inputs map[string]plasma.Tensor, use func(map[string]plasma.Tensor) error,
) error {
	outputs, err := m.callable.Call(ctx, inputs)
	if err != nil {
		return err
	}
	defer outputs.Close()
	named := make(map[string]plasma.Tensor, len(m.callable.Outputs))
	for name := range m.callable.Outputs {
		if named[name], err = outputs.Tensor(name); err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
	}
	return use(named)
}
