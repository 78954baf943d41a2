//go:build cgo

package federated

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/lru"
	"github.com/tfplasma/tfplasma/go/tf"
)

// Cardinalities counts the participants at each placement.
type Cardinalities map[Placement]int

func (c Cardinalities) key() string { return fmt.Sprint(map[Placement]int(c)) }

func (c Cardinalities) check() error {
	for at, count := range c {
		if err := at.check(); err != nil {
			return err
		}
		if count < 0 || at == AtServer && count != 1 {
			return invalid("there cannot be %d participants at the %s", count, at)
		}
		if count > maxClients {
			return tf.ResourceExhausted.Errorf("%d clients are more than the limit of %d", count, maxClients)
		}
	}
	return nil
}

const keptExecutors = 64

// A Factory builds one executor for each distinct Cardinalities, and keeps the last 64.
// An executor is closed once the factory has dropped it and all who were given it have closed it.
type Factory struct {
	build func(context.Context, Cardinalities) (Executor, error)

	mutex sync.Mutex
	built *lru.Cache[string, *node] // Of Executors. It is nil once closed.
	stale []*node                   // Dropped, and to be released outside the lock.
}

// NewFactory returns a factory of what build makes.
func NewFactory(build func(context.Context, Cardinalities) (Executor, error)) *Factory {
	f := &Factory{build: build}
	f.built = lru.New[string](keptExecutors, func(n *node) { f.stale = append(f.stale, n) })
	return f
}

// A lease is one user's hold on an executor.
type lease struct {
	Executor
	key    string
	shared *node
	once   sync.Once
}

func (l *lease) Close() error {
	l.once.Do(l.shared.release)
	return nil
}

// change calls its argument under the lock, unless the factory is closed.
func (f *Factory) change(change func()) error {
	f.mutex.Lock()
	closed := f.built == nil
	if !closed {
		change()
	}
	stale := f.stale
	f.stale = nil
	f.mutex.Unlock()
	if releaseAll(stale); closed {
		return errors.New("the factory is closed")
	}
	return nil
}

// Executor returns an executor that others may be using too. The caller must dispose its own values
// and then close it, which leaves it open for the others.
func (f *Factory) Executor(ctx context.Context, cardinalities Cardinalities) (Executor, error) {
	l, err := f.lease(ctx, cardinalities)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (f *Factory) lease(ctx context.Context, cardinalities Cardinalities) (*lease, error) {
	if err := cardinalities.check(); err != nil {
		return nil, err
	}
	key := cardinalities.key()
	l, err := f.share(key, nil)
	if l != nil || err != nil {
		return l, err
	}
	executor, err := f.build(ctx, cardinalities)
	if err != nil {
		return nil, err
	}
	candidate := newNode(executor, func() { _ = executor.Close() }) // No one is left to tell.
	defer candidate.release()
	return f.share(key, candidate)
}

// share leases the executor for a key. If there is none, the candidate becomes it, unless that is nil.
func (f *Factory) share(key string, candidate *node) (l *lease, err error) {
	err = f.change(func() {
		n, found := f.built.Get(key)
		if !found && candidate != nil {
			n = candidate.retain()
			f.built.Add(key, n, 1)
		}
		if n != nil {
			l = &lease{Executor: n.content.(Executor), key: key, shared: n.retain()}
		}
	})
	return l, err
}

// CleanUp drops the executor for these cardinalities, so that the next to ask gets a new one.
func (f *Factory) CleanUp(cardinalities Cardinalities) {
	_ = f.change(func() { f.built.Remove(cardinalities.key()) })
}

// discard is CleanUp for a lease's own executor, and not for one that has replaced it.
func (f *Factory) discard(l *lease) {
	_ = f.change(func() {
		if n, _ := f.built.Get(l.key); n == l.shared {
			f.built.Remove(l.key)
		}
	})
}

// Close drops every executor, and refuses to build more.
func (f *Factory) Close() {
	_ = f.change(func() {
		f.built.Clear()
		f.built = nil
	})
}
