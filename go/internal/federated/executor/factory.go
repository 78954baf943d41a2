package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/lru"
	"github.com/tfplasma/tfplasma/go/internal/federated/tffvalue"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// Cardinalities counts the participants at each placement.
type Cardinalities map[tffvalue.Placement]int

func (c Cardinalities) key() string { return fmt.Sprint(map[tffvalue.Placement]int(c)) }

// CheckCardinalities fails for an unknown placement, a negative count, too many clients, or other than one server.
func CheckCardinalities(c Cardinalities) error {
	for at, count := range c {
		if err := tffvalue.CheckPlacement(at); err != nil {
			return err
		}
		if count < 0 || at == tffvalue.AtServer && count != 1 {
			return invalid("there cannot be %d participants at the %s", count, at)
		}
		if count > maxClients {
			return tfcode.ResourceExhausted.Errorf("%d clients are more than the limit of %d", count, maxClients)
		}
	}
	return nil
}

const (
	// maxClients is far above what a simulation in one process needs. It turns a faulty request into an error.
	maxClients    = 100_000
	keptExecutors = 64
)

// A Factory builds one executor for each distinct Cardinalities, and keeps the 64 that were used last. An executor
// is closed once the factory has dropped it and every Lease on it is closed.
type Factory struct {
	build func(context.Context, Cardinalities) (Executor, error)

	mutex sync.Mutex
	// built has a node for each executor, whose content is that Executor. It is nil once the factory is closed.
	built *lru.Cache[string, *Node]
	// stale has the nodes that built has dropped. They are released once the mutex is unlocked.
	stale []*Node
}

// NewFactory returns a factory that calls build whenever it needs a new executor.
func NewFactory(build func(context.Context, Cardinalities) (Executor, error)) *Factory {
	f := &Factory{build: build}
	f.built = lru.New[string](keptExecutors, func(n *Node) { f.stale = append(f.stale, n) })
	return f
}

// A Lease is one user's share in an executor of a Factory.
type Lease struct {
	Executor
	key    string
	shared *Node
	once   sync.Once
}

// Close gives up the share, and never fails. The executor stays open for its other users.
func (l *Lease) Close() error {
	l.once.Do(l.shared.Release)
	return nil
}

// Shared identifies the executor that the lease is on. Two leases on the same one return the same node.
func (l *Lease) Shared() *Node { return l.shared }

// withMutex calls change with the mutex locked, and then releases the executors that it dropped. If the factory is
// closed, it fails instead.
func (f *Factory) withMutex(change func()) error {
	f.mutex.Lock()
	closed := f.built == nil
	if !closed {
		change()
	}
	stale := f.stale
	f.stale = nil
	f.mutex.Unlock()
	if ReleaseAll(stale); closed {
		return errors.New("the factory is closed")
	}
	return nil
}

// Lease returns a share in the executor for these cardinalities, and builds one if there is none. It fails if the
// cardinalities are invalid, the factory is closed, or building fails.
func (f *Factory) Lease(ctx context.Context, cardinalities Cardinalities) (*Lease, error) {
	if err := CheckCardinalities(cardinalities); err != nil {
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
	// When the last reference goes, there is no caller who could be given an error from Close.
	candidate := NewNode(executor, func() { _ = executor.Close() })
	defer candidate.Release()
	return f.share(key, candidate)
}

// share leases the executor that has this key. If there is none, the candidate becomes that executor. With no
// candidate either, it returns nil.
func (f *Factory) share(key string, candidate *Node) (l *Lease, err error) {
	err = f.withMutex(func() {
		n, found := f.built.Get(key)
		if !found && candidate != nil {
			n = candidate.Retain()
			f.built.Add(key, n, 1)
		}
		if n != nil {
			l = &Lease{Executor: n.Content.(Executor), key: key, shared: n.Retain()}
		}
	})
	return l, err
}

// CleanUp drops the executor for these cardinalities, so that the next to ask gets a new one.
func (f *Factory) CleanUp(cardinalities Cardinalities) {
	_ = f.withMutex(func() { f.built.Remove(cardinalities.key()) })
}

// Discard drops the executor that the lease is on. Unlike CleanUp, it leaves alone a newer one that has replaced
// it.
func (f *Factory) Discard(l *Lease) {
	_ = f.withMutex(func() {
		if n, _ := f.built.Get(l.key); n == l.shared {
			f.built.Remove(l.key)
		}
	})
}

// Close drops every executor, and refuses to build more.
func (f *Factory) Close() {
	_ = f.withMutex(func() {
		f.built.Clear()
		f.built = nil
	})
}
