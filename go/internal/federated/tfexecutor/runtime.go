//go:build cgo

package tfexecutor

import (
	"bytes"
	"context"
	"iter"

	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tfrun"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfproto"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// Values can use TensorFlow in any program that links this package.
func init() { tffvalue.InstallRuntime(valueRuntime{}) }

// valueRuntime implements tffvalue.Runtime.
type valueRuntime struct{}

func (valueRuntime) CopyTensor(value any) (tensor plasma.Tensor, isTensor bool, err error) {
	source, isTensor := value.(*tf.Tensor)
	if !isTensor {
		return tensor, false, nil
	}
	if source.DataType() == tf.String {
		tensor, err = source.ToPlasma()
		return tensor, true, err
	}
	// ToPlasma would take a view of the caller's tensor, and the garbage collector never frees one that was viewed.
	var content bytes.Buffer
	if _, err = source.WriteContentsTo(&content); err == nil {
		tensor, err = plasma.TensorFromBytes(plasma.DType(source.DataType()), content.Bytes(), source.Shape()...)
	}
	return tensor, true, err
}

func (valueRuntime) Portable(graph []byte) []byte { return tfrun.Portable(graph) }

func (valueRuntime) ReadSequence(
	ctx context.Context, sequence tffvalue.SequenceParts, dtypes []plasma.DType,
) iter.Seq2[[]plasma.Tensor, error] {
	return func(yield func([]plasma.Tensor, error) bool) {
		dataset, err := copySequenceIn(ctx, nil, sequence)
		if err != nil {
			yield(nil, err)
			return
		}
		defer tfrun.Close(dataset.Tensors)
		elementTypes := make([]tfproto.DataType, len(dtypes))
		for i, dtype := range dtypes {
			elementTypes[i] = tfproto.DataType(dtype)
		}
		for fetched, err := range tfrun.Iterate(ctx, dataset, elementTypes) {
			var copies []plasma.Tensor
			if err == nil {
				copies, err = copyAllOut(fetched)
			}
			if !yield(copies, err) || err != nil {
				return
			}
		}
	}
}
