//go:build cgo

package service

import (
	"context"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

// asyncValues has one client's values in an executor that other clients may share. It gives each value an ID of
// its own before the child has created it, so that the client need not wait. The content of its nodes is a
// *future.
type asyncValues struct {
	executor.Table
	child executor.Executor
}

// A future is the outcome of creating a value in the child. Its id and err are set once done is closed.
type future struct {
	done chan struct{}
	id   valueID
	err  error
}

func await(ctx context.Context, n *executor.Node) (valueID, error) {
	f := n.Content.(*future)
	select {
	case <-f.done:
		return f.id, f.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// A createFunc makes a value in the child, from inputs that are already there.
type createFunc func(ctx context.Context, inputs []valueID) (valueID, error)

// start returns a new ID at once. In the background it waits for the inputs that have these IDs, and calls create.
func (e *asyncValues) start(ids []valueID, create createFunc) (valueID, error) {
	inputs, err := e.Acquire(ids...)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &future{done: make(chan struct{})}
	// The outcome has two references, for the client's node and for the goroutine. Whichever of them ends last
	// disposes the value in the child.
	outcome := executor.NewNode(nil, func() {
		if f.err == nil {
			_ = e.child.Dispose(f.id) // If this fails, the value is freed when the child is closed.
		}
	}).Retain()
	n := executor.NewNode(f, func() { cancel(); outcome.Release() })
	defer n.Release()
	go func() {
		defer close(f.done)
		defer outcome.Release()
		defer executor.ReleaseAll(inputs)
		var childIDs []valueID
		childIDs, f.err = fallible.Map(inputs, func(_ int, input *executor.Node) (valueID, error) {
			return await(ctx, input)
		})
		if f.err == nil {
			f.id, f.err = create(ctx, childIDs)
		}
	}()
	return e.Add(n)
}

func (e *asyncValues) awaitValue(ctx context.Context, id valueID) (tffvalue.Value, error) {
	inputs, err := e.Acquire(id)
	if err != nil {
		return nil, err
	}
	defer executor.ReleaseAll(inputs)
	if id, err = await(ctx, inputs[0]); err != nil {
		return nil, err
	}
	return e.child.Compute(ctx, id)
}
