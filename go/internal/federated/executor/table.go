package executor

import (
	"sync"

	"github.com/tfplasma/tfplasma/go/internal/federated/fallible"
	"github.com/tfplasma/tfplasma/go/internal/tensorflow/tfcode"
)

// A Table gives IDs to nodes, and keeps a reference to each. The zero Table is empty and ready to use.
type Table struct {
	mutex  sync.Mutex
	nodes  map[ValueID]*Node
	next   ValueID
	closed bool
}

// Add returns a new ID for the node. It fails with ErrClosed after DisposeAll.
func (t *Table) Add(n *Node) (ValueID, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return 0, ErrClosed
	}
	if t.nodes == nil {
		t.nodes = map[ValueID]*Node{}
	}
	t.nodes[t.next] = n.Retain()
	t.next++
	return t.next - 1, nil
}

func unknownValue(id ValueID) error {
	return tfcode.NotFound.Errorf("the executor has no value %d", id)
}

// Acquire returns the nodes that have these IDs, and the caller must release them. It fails with NotFound for an
// unknown ID, and with ErrClosed after DisposeAll.
func (t *Table) Acquire(ids ...ValueID) ([]*Node, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.closed {
		return nil, ErrClosed
	}
	nodes, err := fallible.Map(ids, func(_ int, id ValueID) (*Node, error) {
		if n, found := t.nodes[id]; found {
			return n, nil
		}
		return nil, unknownValue(id)
	})
	return RetainAll(nodes), err
}

// Dispose forgets an ID. It fails with NotFound for an unknown one, except after DisposeAll.
func (t *Table) Dispose(id ValueID) error {
	t.mutex.Lock()
	n, found := t.nodes[id]
	delete(t.nodes, id)
	closed := t.closed
	t.mutex.Unlock()
	if found {
		n.Release()
	} else if !closed {
		return unknownValue(id)
	}
	return nil
}

// Size returns the number of IDs in use.
func (t *Table) Size() int {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return len(t.nodes)
}

// DisposeAll forgets every ID, and closes the table.
func (t *Table) DisposeAll() {
	t.mutex.Lock()
	nodes := t.nodes
	t.nodes, t.closed = nil, true
	t.mutex.Unlock()
	for _, n := range nodes {
		n.Release()
	}
}
