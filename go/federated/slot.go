//go:build cgo

package federated

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/tfplasma/tfplasma/go/internal/dataflow"
	"github.com/tfplasma/tfplasma/go/internal/memcopy"
	"github.com/tfplasma/tfplasma/go/internal/tfrun"
	"github.com/tfplasma/tfplasma/go/plasma"
	"github.com/tfplasma/tfplasma/go/tf"
)

// A slot is a tensor or a sequence in TensorFlow's memory, or the place for one.
type slot struct {
	sequence *Sequence // Without its tensors. It is nil for a tensor.
	producer *producer // Nil if the slot was full from the start.

	// Only fill and free can meet. Any other use holds a reference, and follows the producer.
	mutex   sync.Mutex
	tensors []*tf.Tensor
	freed   bool
}

// A producer is the call that fills some slots.
type producer struct {
	task   *dataflow.Task
	err    error
	wanted atomic.Int64 // Counts its slots that are not freed.
	cancel context.CancelFunc
}

func (s *slot) fill(tensor *tf.Tensor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.freed {
		tensor.Close()
	} else {
		s.tensors = []*tf.Tensor{tensor}
	}
}

func (s *slot) free() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	tfrun.Close(s.tensors)
	if s.freed = true; s.producer != nil && s.producer.wanted.Add(-1) == 0 {
		s.producer.cancel()
	}
}

// argument must follow the producer.
func (s *slot) argument() (tfrun.Argument, error) {
	switch {
	case s.producer != nil && s.producer.err != nil:
		return tfrun.Argument{}, s.producer.err
	case s.sequence != nil:
		return tfrun.Argument{Tensors: s.tensors, Sliced: s.sequence.sliced, Batch: s.sequence.batch}, nil
	}
	return tfrun.Argument{Tensors: s.tensors}, nil
}

func (s *slot) compute(ctx context.Context) (Value, error) {
	if s.producer != nil {
		select {
		case <-s.producer.task.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	filled, err := s.argument()
	if err != nil {
		return nil, err
	}
	tensors, err := convert(filled.Tensors, func(_ int, tensor *tf.Tensor) (plasma.Tensor, error) { return copyOut(tensor) })
	if err != nil {
		return nil, err
	}
	if s.sequence == nil {
		return Tensor{Tensor: tensors[0]}, nil
	}
	sequence := *s.sequence
	sequence.tensors = tensors
	return sequence, nil
}

// copyOut copies to Go's memory a tensor that will be closed.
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

// copyIn copies a large tensor to the store, and any other to TensorFlow's memory, unless it is in
// a store already. That is also where it goes if the store is full or gone.
func copyIn(ctx context.Context, store *plasma.Client, tensor Tensor) (*tf.Tensor, error) {
	if store != nil && len(tensor.Bytes()) >= largeTensor && tensor.DType() != plasma.String && !tensor.InStore() {
		if stored, err := copyToStore(context.WithoutCancel(ctx), store, tensor); err == nil {
			return stored, nil
		}
	}
	return tf.FromPlasma(tensor.Tensor)
}

// copyToStore deletes the object at once. It then goes with its last holder, even one that is killed.
func copyToStore(ctx context.Context, store *plasma.Client, tensor Tensor) (*tf.Tensor, error) {
	id := tensor.identity
	if id == (plasma.ObjectID{}) {
		id = plasma.NewObjectID()
	}
	if err := store.PutTensor(ctx, id, tensor.Tensor, plasma.Pinned()); err != nil && !errors.Is(err, plasma.ErrExists) {
		return nil, err
	}
	objects, err := getObjects(ctx, store, id)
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
