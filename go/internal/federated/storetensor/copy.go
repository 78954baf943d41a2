//go:build cgo

// Package storetensor moves tensors between Go's memory, TensorFlow's and a store, and finds the
// objects that a plasma:// URI names.
package storetensor

import (
	"cmp"
	"context"
	"errors"

	"github.com/tfplasma/tfplasma/go/internal/tensor/memcopy"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// CopyOut copies to Go's memory a tensor that will be closed.
func CopyOut(tensor *tf.Tensor) (plasma.Tensor, error) {
	view, err := tensor.ToPlasma()
	if err != nil || view.DType() == plasma.String {
		return view, err
	}
	content := make([]byte, len(view.Bytes()))
	memcopy.Copy(content, view.Bytes())
	return plasma.TensorFromBytes(view.DType(), content, view.Shape()...)
}

const largeTensor = 1 << 20

// CopyIn copies a large tensor to the store, and any other to TensorFlow's memory, unless it is in
// a store already. That is also where it goes if the store is full or gone. Tensors with the same
// identity, unless that is zero, share one object.
func CopyIn(ctx context.Context, store *plasma.Client, tensor plasma.Tensor, identity plasma.ObjectID) (*tf.Tensor, error) {
	if store != nil && len(tensor.Bytes()) >= largeTensor && tensor.DType() != plasma.String && !tensor.InStore() {
		if stored, err := copyToStore(context.WithoutCancel(ctx), store, tensor, identity); err == nil {
			return stored, nil
		}
	}
	return tf.FromPlasma(tensor)
}

// copyToStore deletes the object at once. It then goes with its last holder, even one that is killed.
func copyToStore(ctx context.Context, store *plasma.Client, tensor plasma.Tensor, identity plasma.ObjectID) (*tf.Tensor, error) {
	id := cmp.Or(identity, plasma.NewObjectID())
	if err := store.PutTensor(ctx, id, tensor); err != nil && !errors.Is(err, plasma.ErrExists) {
		return nil, err
	}
	objects, err := Get(ctx, store, id)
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
