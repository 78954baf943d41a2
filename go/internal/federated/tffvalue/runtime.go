package tffvalue

import (
	"context"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A Runtime does for values the three things that need TensorFlow itself. Values cannot be handed one, because
// public methods such as Sequence.Elements have no argument for it, so the process has a single Runtime.
type Runtime interface {
	// CopyTensor copies value if it is a *tf.Tensor, and reports whether it is one.
	CopyTensor(value any) (_ plasma.Tensor, isTensor bool, _ error)
	// Portable rewrites the serialized graph of a dataset so that an older TensorFlow can read it.
	Portable(graph []byte) []byte
	// ReadSequence runs a sequence's dataset, and yields the tensors of each element, which have these dtypes.
	ReadSequence(ctx context.Context, sequence SequenceParts, dtypes []plasma.DType) iter.Seq2[[]plasma.Tensor, error]
}

var installedRuntime Runtime = noTensorFlow{}

// InstallRuntime sets the process's Runtime. It takes no mutex, so only an init function may call it.
func InstallRuntime(runtime Runtime) { installedRuntime = runtime }

// noTensorFlow is the Runtime of a program that does not link TensorFlow.
type noTensorFlow struct{}

func (noTensorFlow) CopyTensor(any) (plasma.Tensor, bool, error) { return plasma.Tensor{}, false, nil }

func (noTensorFlow) Portable(graph []byte) []byte { return graph }

func (noTensorFlow) ReadSequence(context.Context, SequenceParts, []plasma.DType) iter.Seq2[[]plasma.Tensor, error] {
	return func(yield func([]plasma.Tensor, error) bool) {
		yield(nil, tfcode.Unimplemented.Errorf("this program does not link TensorFlow"))
	}
}
