// Package objects holds the rules for objects: their life cycle, holds, waits and eviction.
// It knows nothing of sockets or protocols, and callers must serialize access.
package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// Memory is where objects lie. See arena.Arena.
type Memory interface {
	Allocate(size int64) (offset int64, back func() error, err error)
	Free(offset, size int64)
	CheckRoom(size, freeing int64) error
	Bytes() []byte
}

// Background runs work on another goroutine, and then passes its result to then, serialized
// with the table's other calls.
type Background func(work func() error, then func(error))

// A Table is all the objects of one store.
//
// An object is created, then sealed, and at last removed; an abort skips the seal.
//
//  1. An object's memory is freed only when it is removed and no session holds it.
//  2. The LRU list has exactly the sealed or abandoned objects in memory that are neither held,
//     pinned, nor within a quota.
//  3. used is the size of every object whose memory is not freed, and is at most capacity.
//  4. A call that returns an error has changed nothing.
type Table struct {
	// OnRoom is called whenever Room may have grown. It must not call the table.
	OnRoom func()

	memory     Memory
	background Background
	capacity   int64
	used       int64

	objects      index
	lru          lru
	evicted      recentIDs
	waiters      map[ID]*waiter
	sessions     map[uint64]*Session
	watchers     map[*watcher]struct{}
	spill        map[ID][]byte     // Nil unless evicted objects are kept.
	onFree       map[Handle]func() // Of the unnamed objects.
	quotaEntries map[*object]quotaEntry
	reserved     int64 // By quotas.

	totals      stats.Totals
	lastHandle  Handle
	lastSession uint64
}

// NewTable returns an empty table for capacity bytes of data and metadata.
func NewTable(capacity int64, memory Memory, background Background) *Table {
	return &Table{
		OnRoom:       func() {},
		onFree:       map[Handle]func(){},
		quotaEntries: map[*object]quotaEntry{},
		memory:       memory,
		background:   background,
		capacity:     capacity,
		objects:      newIndex(),
		waiters:      map[ID]*waiter{},
		sessions:     map[uint64]*Session{},
		watchers:     map[*watcher]struct{}{},
	}
}

// Capacity is the most bytes that the table's objects may take.
func (t *Table) Capacity() int64 { return t.capacity }

// Contains reports whether a sealed object has this ID.
func (t *Table) Contains(id ID) bool { return t.sealed(id) != nil }

// A Deletion says what Delete did.
type Deletion uint8

// The outcomes of Delete.
const (
	Deleted Deletion = iota
	Unknown
	DeferredUnsealed
	DeferredHeld
)

// Delete removes an object, pinned or not: at once, or when its last holder lets go.
// Until then it can still be read.
func (t *Table) Delete(id ID) Deletion {
	o := t.objects.get(id)
	if o == nil {
		return Unknown
	}
	o.doomed = true
	t.settle(o)
	switch o.state {
	case created:
		return DeferredUnsealed
	case sealed:
		return DeferredHeld
	}
	return Deleted
}

// Pin keeps a sealed object from eviction, or ends that. Pins do not nest.
func (t *Table) Pin(id ID, pinned bool) error {
	o, err := t.find(id)
	if err != nil {
		return err
	}
	if o.pinned != pinned {
		o.pinned = pinned
		t.settle(o)
	}
	return nil
}

func (t *Table) sealed(id ID) *object {
	if o := t.objects.get(id); o != nil && o.state == sealed {
		return o
	}
	return nil
}

func (t *Table) find(id ID) (*object, error) {
	if o := t.sealed(id); o != nil {
		return o, nil
	}
	return nil, status.Errorf(status.NotFound, "the store has no sealed object %s", id)
}

func (t *Table) bytes(o *object) []byte {
	if o.spilled {
		return t.spill[o.id]
	}
	return t.memory.Bytes()[o.Offset:][:o.Size()]
}

// remove takes its ID from o. The caller then settles it.
func (t *Table) remove(o *object) {
	switch {
	case o.unnamed:
	case o.state == abandoned:
		delete(o.writer.abandoned, o.id)
	case o.state == sealed:
		t.announce(true, o)
		fallthrough
	default:
		t.objects.remove(o)
	}
	t.leaveQuota(o)
	o.state, o.writer = removed, nil
}

// settle restores the invariants after a change to o.
func (t *Table) settle(o *object) {
	t.lru.drop(o)
	if o.holders > 0 || o.backing {
		return
	}
	if o.doomed && o.state != removed {
		t.remove(o)
	}
	switch {
	case o.state == removed && o.spilled:
		delete(t.spill, o.id)
	case o.state == removed:
		t.free(o)
	case !o.pinned && !o.spilled && !o.inQuota:
		t.lru.push(o)
		t.OnRoom()
	}
}

func (t *Table) free(o *object) {
	t.memory.Free(o.Offset, o.Size())
	t.used -= o.Size()
	if o.unnamed {
		freed := t.onFree[o.Handle]
		delete(t.onFree, o.Handle)
		freed()
	}
	t.OnRoom()
}

// Room is the size of the largest object that could be created now, with evictions.
func (t *Table) Room() int64 { return t.capacity - t.used + t.lru.bytes }
