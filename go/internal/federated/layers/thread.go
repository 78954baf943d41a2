package layers

import (
	"context"
	"runtime"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/executor"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
)

// NewThreadExecutor returns an executor that makes all calls of its child on one thread, one at a time.
func NewThreadExecutor(child executor.Executor) executor.Executor {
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
	child  executor.Executor
	work   chan func()
	closed chan struct{}
	close  func() error
}

// delegate runs work on the executor's thread. The context can end the wait for the thread, but not the work.
func delegate[V any](ctx context.Context, e *threaded, work func() (V, error)) (result V, err error) {
	done := make(chan struct{})
	select {
	case e.work <- func() { defer close(done); result, err = work() }:
		<-done
		return result, err
	case <-e.closed:
		return result, executor.ErrClosed
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

func (e *threaded) CreateValue(ctx context.Context, value tffvalue.Value) (valueID, error) {
	return delegate(ctx, e, func() (valueID, error) { return e.child.CreateValue(ctx, value) })
}

func (e *threaded) CreateCall(ctx context.Context, function, argument valueID) (valueID, error) {
	return delegate(ctx, e, func() (valueID, error) { return e.child.CreateCall(ctx, function, argument) })
}

func (e *threaded) CreateStruct(ctx context.Context, elements ...valueID) (valueID, error) {
	return delegate(ctx, e, func() (valueID, error) { return e.child.CreateStruct(ctx, elements...) })
}

func (e *threaded) CreateSelection(ctx context.Context, source valueID, index int) (valueID, error) {
	return delegate(ctx, e, func() (valueID, error) { return e.child.CreateSelection(ctx, source, index) })
}

func (e *threaded) Compute(ctx context.Context, id valueID) (tffvalue.Value, error) {
	return delegate(ctx, e, func() (tffvalue.Value, error) { return e.child.Compute(ctx, id) })
}

func (e *threaded) Dispose(id valueID) error {
	_, err := delegate(context.Background(), e, func() (any, error) { return nil, e.child.Dispose(id) })
	return err
}

func (e *threaded) Close() error { return e.close() }
