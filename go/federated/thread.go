//go:build cgo

package federated

import (
	"context"
	"runtime"
	"sync"
)

// NewThreadExecutor calls its child from one thread that does nothing else, one operation at a time.
// Work that the child does in the background stays where the child puts it.
func NewThreadExecutor(child Executor) Executor {
	e := &threaded{child: child, work: make(chan func()), closed: make(chan struct{})}
	e.close = sync.OnceValue(func() error {
		defer close(e.closed)
		_, err := delegate(context.Background(), e, func() (any, error) { return nil, child.Close() })
		return err
	})
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine.
		for {
			select {
			case work := <-e.work:
				work()
			case <-e.closed:
				return
			}
		}
	}()
	return e
}

type threaded struct {
	child  Executor
	work   chan func()
	closed chan struct{}
	close  func() error
}

func delegate[V any](ctx context.Context, e *threaded, work func() (V, error)) (result V, err error) {
	done := make(chan struct{})
	select {
	case e.work <- func() { defer close(done); result, err = work() }:
		<-done
		return result, err
	case <-e.closed:
		return result, errClosed
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func (e *threaded) CreateValue(ctx context.Context, value Value) (ValueID, error) {
	return delegate(ctx, e, func() (ValueID, error) { return e.child.CreateValue(ctx, value) })
}

func (e *threaded) CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error) {
	return delegate(ctx, e, func() (ValueID, error) { return e.child.CreateCall(ctx, function, argument) })
}

func (e *threaded) CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error) {
	return delegate(ctx, e, func() (ValueID, error) { return e.child.CreateStruct(ctx, elements...) })
}

func (e *threaded) CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error) {
	return delegate(ctx, e, func() (ValueID, error) { return e.child.CreateSelection(ctx, source, index) })
}

func (e *threaded) Compute(ctx context.Context, id ValueID) (Value, error) {
	return delegate(ctx, e, func() (Value, error) { return e.child.Compute(ctx, id) })
}

func (e *threaded) Dispose(id ValueID) error {
	_, err := delegate(context.Background(), e, func() (any, error) { return nil, e.child.Dispose(id) })
	return err
}

func (e *threaded) Close() error { return e.close() }
