//go:build cgo

package tfexecutor

import (
	"cmp"
	"context"
	"errors"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/storedata"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/federated/tfrun"
	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// copyOut copies a tensor to Go's memory, so that the original can be closed.
func copyOut(tensor *tf.Tensor) (plasma.Tensor, error) {
	view, err := tensor.ToPlasma()
	if err != nil || view.DType() == plasma.String {
		return view, err
	}
	content := make([]byte, len(view.Bytes()))
	memcopy.Copy(content, view.Bytes())
	return plasma.TensorFromBytes(view.DType(), content, view.Shape()...)
}

const largeTensor = 1 << 20

// copyIn makes a tensor that TensorFlow can use, and the caller must close it. A tensor that is already in a store
// stays there. Any other large one is copied to the store, where tensors with the same nonzero identity share one
// object. The rest are copied to TensorFlow's memory, as is a large one if the store is nil, full or gone.
func copyIn(
	ctx context.Context, store *plasma.Client, tensor plasma.Tensor, identity plasma.ObjectID,
) (*tf.Tensor, error) {
	isLarge := len(tensor.Bytes()) >= largeTensor && tensor.DType() != plasma.String
	if store != nil && isLarge && !tensor.InStore() {
		if stored, err := copyToStore(context.WithoutCancel(ctx), store, tensor, identity); err == nil {
			return stored, nil
		}
	}
	return tf.FromPlasma(tensor)
}

// copyToStore deletes the new object as soon as it has a hold on it. The store then frees the object when its last
// hold ends, even if this process is killed.
func copyToStore(
	ctx context.Context, store *plasma.Client, tensor plasma.Tensor, identity plasma.ObjectID,
) (*tf.Tensor, error) {
	id := cmp.Or(identity, plasma.NewObjectID())
	if err := store.PutTensor(ctx, id, tensor); err != nil && !errors.Is(err, plasma.ErrExists) {
		return nil, err
	}
	objects, err := storedata.Get(ctx, store, id)
	if deleted := store.Delete(ctx, id); err != nil {
		return nil, errors.Join(err, deleted)
	}
	defer objects[0].Release()
	stored, err := objects[0].Tensors()
	if err != nil {
		return nil, err
	}
	return tf.FromPlasma(stored[0])
}

// copySequenceIn is copyIn for the tensors of a sequence.
func copySequenceIn(ctx context.Context, store *plasma.Client, parts tffvalue.SequenceParts) (tfrun.Argument, error) {
	argument := tfrun.Argument{Sliced: parts.Sliced, Batch: parts.Batch}
	for _, tensor := range parts.Tensors {
		copied, err := copyIn(ctx, store, tensor, plasma.ObjectID{})
		if err != nil {
			tfrun.Close(argument.Tensors)
			return argument, err
		}
		argument.Tensors = append(argument.Tensors, copied)
	}
	return argument, parts.Check()
}

func copyAllOut(tensors []*tf.Tensor) ([]plasma.Tensor, error) {
	return fallible.Map(tensors, func(_ int, tensor *tf.Tensor) (plasma.Tensor, error) { return copyOut(tensor) })
}
