//go:build cgo

package federated

import (
	"context"
	"math"
	"sync"

	"github.com/tfplasma/tfplasma/go/tf"
)

// A ValueID names a value in one executor. They count from 0.
type ValueID uint64

// NoArgument is the argument of a function that takes none.
const NoArgument ValueID = math.MaxUint64

// An Executor holds values, and derives others from them.
//
// A Create method may return before its work has ended. That work outlives the context, and its
// errors then come from Compute. A derived value stays valid when its inputs are disposed.
//
// Implementations must be comparable, as pointers are.
type Executor interface {
	CreateValue(ctx context.Context, value Value) (ValueID, error)
	CreateCall(ctx context.Context, function, argument ValueID) (ValueID, error)
	CreateStruct(ctx context.Context, elements ...ValueID) (ValueID, error)
	CreateSelection(ctx context.Context, source ValueID, index int) (ValueID, error)
	// Compute waits for a value, and returns a copy.
	Compute(ctx context.Context, id ValueID) (Value, error)
	// Dispose forgets a value, and cancels work that nothing else needs.
	Dispose(id ValueID) error
	// Close disposes all values, and closes the executors underneath. Further calls of it do nothing.
	Close() error
}

var errClosed = tf.FailedPrecondition.Errorf("the executor is closed")

// A table names nodes, and holds a reference to each.
type table struct {
	mutex  sync.Mutex
	nodes  map[ValueID]*node
	next   ValueID
	closed bool
}

func (t *table) add(n *node) (ValueID, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return 0, errClosed
	}
	if t.nodes == nil {
		t.nodes = map[ValueID]*node{}
	}
	t.nodes[t.next] = n.retain()
	t.next++
	return t.next - 1, nil
}

func unknownValue(id ValueID) error { return tf.NotFound.Errorf("the executor has no value %d", id) }

// acquire returns nodes that the caller must release.
func (t *table) acquire(ids ...ValueID) ([]*node, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return nil, errClosed
	}
	nodes, err := convert(ids, func(_ int, id ValueID) (*node, error) {
		if n, found := t.nodes[id]; found {
			return n, nil
		}
		return nil, unknownValue(id)
	})
	return retainAll(nodes), err
}

func (t *table) Dispose(id ValueID) error {
	t.mutex.Lock()
	n, found := t.nodes[id]
	delete(t.nodes, id)
	closed := t.closed
	t.mutex.Unlock()
	if found {
		n.release()
	} else if !closed {
		return unknownValue(id)
	}
	return nil
}

func (t *table) size() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.nodes)
}

func (t *table) close() {
	t.mutex.Lock()
	nodes := t.nodes
	t.nodes, t.closed = nil, true
	t.mutex.Unlock()
	for _, n := range nodes {
		n.release()
	}
}

// callInputs lists a call's function, and its argument if it has one.
func callInputs(function, argument ValueID) []ValueID {
	if argument == NoArgument {
		return []ValueID{function}
	}
	return []ValueID{function, argument}
}

// createCall undoes callInputs.
func createCall(ctx context.Context, executor Executor, inputs []ValueID) (ValueID, error) {
	if len(inputs) == 1 {
		return executor.CreateCall(ctx, inputs[0], NoArgument)
	}
	return executor.CreateCall(ctx, inputs[0], inputs[1])
}
