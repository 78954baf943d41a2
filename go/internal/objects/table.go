// Package objects holds the rules for objects: their life cycle, holds, waits and eviction.
// It knows nothing of sockets or protocols, and callers must serialize access.
package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/status"
)

// Memory is where objects lie. See arena.Arena.
type Memory interface {
	Allocate(size int64) (offset int64, back func() error, err error)
	Free(offset, size int64)
	CheckRoom(size, freeing int64) error
}

// Background runs work on another goroutine, and then passes its result to then, serialized
// with the table's other calls.
type Background func(work func() error, then func(error))

// A Table is all the objects of one store.
//
// An object is created, then sealed, and at last removed; an abort skips the seal.
//
//  1. An object's memory is freed only when it is removed and no session holds it.
//  2. The LRU list has exactly the sealed objects that are neither held nor pinned.
//  3. used is the size of every object whose memory is not freed, and is at most capacity.
//  4. A call that returns an error has changed nothing.
type Table struct {
	memory     Memory
	background Background
	capacity   int64
	used       int64

	objects  map[ID]*object
	lru      lru
	evicted  recentIDs
	waiters  map[ID]*waiter
	sessions map[uint64]*Session

	lastHandle  Handle
	lastSession uint64
}

// NewTable returns an empty table for capacity bytes of data and metadata.
func NewTable(capacity int64, memory Memory, background Background) *Table {
	return &Table{
		memory:     memory,
		background: background,
		capacity:   capacity,
		objects:    map[ID]*object{},
		waiters:    map[ID]*waiter{},
		sessions:   map[uint64]*Session{},
	}
}

// Capacity is the most bytes that the table's objects may take.
func (t *Table) Capacity() int64 { return t.capacity }

// Contains reports whether a sealed object has this ID.
func (t *Table) Contains(id ID) bool { return t.sealed(id) != nil }

// Delete removes an object, pinned or not: at once, or when its last holder lets go.
// Until then it can still be read. An unknown ID is ignored.
func (t *Table) Delete(id ID) {
	if o := t.objects[id]; o != nil {
		o.doomed = true
		t.settle(o)
	}
}

// Pin keeps a sealed object from eviction, or ends that. Pins do not nest.
func (t *Table) Pin(id ID, pinned bool) error {
	o := t.sealed(id)
	if o == nil {
		return status.Errorf(status.NotFound, "the store has no sealed object %s", id)
	}
	if o.pinned != pinned {
		o.pinned = pinned
		t.settle(o)
	}
	return nil
}

func (t *Table) sealed(id ID) *object {
	if o := t.objects[id]; o != nil && o.state == sealed {
		return o
	}
	return nil
}

// unlink frees the ID of o.
func (t *Table) unlink(o *object) {
	delete(t.objects, o.id)
	o.state, o.writer = removed, nil
}

// settle restores the invariants after a change to o.
func (t *Table) settle(o *object) {
	t.lru.drop(o)
	if o.holders > 0 || o.backing {
		return
	}
	if o.doomed && o.state != removed {
		t.unlink(o)
	}
	if o.state == removed {
		t.memory.Free(o.Offset, o.Size())
		t.used -= o.Size()
	} else if !o.pinned {
		t.lru.push(o)
	}
}
