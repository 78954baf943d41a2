//go:build cgo

package federated

import "context"

// A lazy table is one client's view of an executor that others may share. It has IDs of its own,
// and names each value before the child has created it. Its nodes' content is a *future.
type lazy struct {
	table
	child Executor
}

type future struct {
	done chan struct{}
	id   ValueID
	err  error
}

func await(ctx context.Context, n *node) (ValueID, error) {
	f := n.content.(*future)
	select {
	case <-f.done:
		return f.id, f.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (e *lazy) start(ids []ValueID, create func(ctx context.Context, inputs []ValueID) (ValueID, error)) (ValueID, error) {
	inputs, err := e.acquire(ids...)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &future{done: make(chan struct{})}
	// The node and the work each hold the outcome, so whichever ends last disposes it.
	outcome := newNode(nil, func() {
		if f.err == nil {
			_ = e.child.Dispose(f.id) // If that fails, the value goes with the child.
		}
	}).retain()
	n := newNode(f, func() { cancel(); outcome.release() })
	defer n.release()
	go func() {
		defer close(f.done)
		defer outcome.release()
		defer releaseAll(inputs)
		var childIDs []ValueID
		if childIDs, f.err = convert(inputs, func(_ int, input *node) (ValueID, error) { return await(ctx, input) }); f.err == nil {
			f.id, f.err = create(ctx, childIDs)
		}
	}()
	return e.add(n)
}

func (e *lazy) compute(ctx context.Context, id ValueID) (Value, error) {
	inputs, err := e.acquire(id)
	if err != nil {
		return nil, err
	}
	defer releaseAll(inputs)
	if id, err = await(ctx, inputs[0]); err != nil {
		return nil, err
	}
	return e.child.Compute(ctx, id)
}
