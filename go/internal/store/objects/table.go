// Package objects holds the rules for objects: their life cycle, holds, waits and eviction.
// It knows nothing of sockets or protocols, and callers must serialize access.
package objects

import (
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Memory hands out the ranges in which objects lie. arena.Arena implements it, and documents the methods.
type Memory interface {
	Allocate(size int64) (offset int64, prepare func() error, err error)
	Free(offset, size int64)
	CheckRoom(size, freeing int64) error
	Bytes() []byte
}

// Background runs work on another goroutine, and passes its result to the function then. That call must not
// overlap any other call of the table.
type Background func(work func() error, then func(error))

// A Table is all the objects of one store.
//
// An object starts as a draft, is sealed, and is at last removed. An abort skips the seal. These always hold:
//
//  1. An object's memory is freed only when it is removed and no session holds it.
//  2. An object that may leave memory, and is not within a quota, is on one of two lists. It is on the LRU list if it
//     can be evicted at once, and otherwise on the unsaved list.
//  3. used is the total size of the objects whose memory is not freed, and is at most capacity.
//  4. A call that returns an error has changed nothing.
type Table struct {
	// OnRoom is called whenever the result of Room may have grown. It must not call the table.
	OnRoom func()
	// OnShortage is called before a create that does not fit evicts anything or fails. It may release objects.
	OnShortage func()
	// ExplainFull returns text to add to an error that says "store full". It must not call the table.
	ExplainFull func() string
	// Later calls f once other clients have had a turn.
	Later func(f func())
	// SliceTime, if it is set, ends a slice of long work early when its steps are slow.
	SliceTime time.Duration
	// OnLongWork is called on another goroutine, before long work allocates heap for about this many steps.
	OnLongWork func(steps int)

	memory     Memory
	background Background
	capacity   int64
	used       int64
	promised   int64 // This is the size of the applicants, for whom room is being made.
	// unnamedBytes is the part of used that belongs to queues.
	unnamedBytes int64
	// records is the bookkeeping for what is stored, and claims that for holds and waits.
	records, claims budget
	trimmingRecords bool // Evictions are under way to bring records back within its limit.

	isCache        bool
	lru, unsaved   lru
	evicted        evictedIDs
	disk           spilling
	applicants     []*applicant
	admissionIsDue bool
	loads          int // This many objects are being read from the disk.

	objects      index
	waiters      map[wire.ID]*waiter
	sessions     map[uint64]*Session
	watchers     map[*watcher]struct{}
	unnamed      map[wire.Handle]unnamedRecord
	quotaEntries map[*object]quotaEntry
	quotaBytes   int64 // The sum of all the quotas' limits.

	totals      stats.Totals
	lastHandle  wire.Handle
	lastSession uint64
}

// An unnamedRecord has the parts of an unnamed object's Request that matter when it is freed.
type unnamedRecord struct {
	freed       func()
	bookkeeping int64
}

// NewTable returns an empty table for capacity bytes of data and metadata.
func NewTable(capacity int64, memory Memory, background Background) *Table {
	return &Table{
		OnRoom:       func() {},
		OnShortage:   func() {},
		OnLongWork:   func(int) {},
		ExplainFull:  func() string { return "" },
		Later:        func(f func()) { f() },
		isCache:      true,
		unnamed:      map[wire.Handle]unnamedRecord{},
		records:      budget{limit: leastBudget + capacity},
		claims:       budget{limit: (leastBudget + capacity) / 2},
		quotaEntries: map[*object]quotaEntry{},
		memory:       memory,
		background:   background,
		capacity:     capacity,
		objects:      newIndex(),
		waiters:      map[wire.ID]*waiter{},
		sessions:     map[uint64]*Session{},
		watchers:     map[*watcher]struct{}{},
	}
}

// Capacity returns the most bytes that the table's objects may take.
func (t *Table) Capacity() int64 { return t.capacity }

// Len returns how many objects have an ID.
func (t *Table) Len() int { return t.objects.len() }

// Memory returns the memory in which the objects lie.
func (t *Table) Memory() Memory { return t.memory }

// AllocateNow takes size bytes of Memory that the capacity does not count, and waits for their pages. It fails as
// Memory does.
func (t *Table) AllocateNow(size int64) (offset int64, err error) {
	offset, prepare, err := t.memory.Allocate(size)
	if err == nil && prepare != nil {
		err = prepare()
	}
	return offset, err
}

// Contains reports whether a sealed object has this ID.
func (t *Table) Contains(id wire.ID) bool { return t.sealed(id) != nil }

// A Deletion says what Delete did.
type Deletion uint8

// The outcomes of Delete.
const (
	Deleted Deletion = iota
	Unknown
	DeferredUnsealed
	DeferredHeld
)

// Delete removes an object, pinned or not, and says what happened. An object that is held is removed when its
// last hold ends, and can still be read until then.
func (t *Table) Delete(id wire.ID) Deletion {
	o := t.objects.get(id)
	if o == nil {
		t.evicted.forget(id)
		return Unknown
	}
	o.pendingDelete = true
	t.restoreInvariants(o)
	switch o.state {
	case draft:
		return DeferredUnsealed
	case sealed:
		return DeferredHeld
	}
	return Deleted
}

// Pin keeps a sealed object from eviction, or allows its eviction again. Pins are not counted, so one unpin
// ends them all. It fails with NotFound if there is no such object.
func (t *Table) Pin(id wire.ID, pinned bool) error {
	o, err := t.findSealed(id)
	if err != nil {
		return err
	}
	if o.pinned != pinned {
		o.pinned = pinned
		t.restoreInvariants(o)
	}
	return nil
}

func (t *Table) sealed(id wire.ID) *object {
	if o := t.objects.get(id); o != nil && o.state == sealed {
		return o
	}
	return nil
}

func (t *Table) findSealed(id wire.ID) (*object, error) {
	if o := t.sealed(id); o != nil {
		return o, nil
	}
	return nil, wire.Errorf(wire.NotFound, "the store has no sealed object %s", id)
}

func (t *Table) bytes(o *object) []byte { return t.memory.Bytes()[o.Offset:][:o.Size()] }

// remove frees the ID of o, but not its memory. The caller must then call restoreInvariants.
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

// restoreInvariants must follow every change to o. It frees o, or puts it on or off the lists, as the rules above
// Table require.
func (t *Table) restoreInvariants(o *object) {
	t.list(o, noList)
	if o.holders > 0 {
		return
	}
	if o.pendingDelete && o.state != removed {
		t.remove(o)
	}
	switch {
	case o.state == removed && !o.preparing:
		t.discard(o)
	case o.list == quotaList || !t.mayLeaveMemory(o):
	case t.isReadyForEviction(o):
		t.list(o, lruList)
	default:
		t.list(o, unsavedList)
	}
}

func (t *Table) isReadyForEviction(o *object) bool {
	if t.isDisposable(o) {
		// It goes behind the objects that have yet to be saved, so that it is not dropped out of turn.
		return t.unsaved.oldest == nil && t.disk.jobs == 0
	}
	return t.isSaved(o)
}

// list moves o to the newest end of a list, or takes it off the lists. An object within a quota stays there.
func (t *Table) list(o *object, to listing) {
	switch o.list {
	case quotaList:
		return
	case lruList:
		t.lru.drop(o)
	case unsavedList:
		t.unsaved.drop(o)
	}
	switch o.list = to; {
	case to == lruList:
		t.lru.push(o)
	case to == noList:
		return
	case t.disk.copies[o].stage == claimed: // It can be saved even if the disk takes no other.
		t.unsaved.pushOldest(o)
	default:
		t.unsaved.push(o)
	}
	t.OnRoom()
}

// discard frees all that a removed object has.
func (t *Table) discard(o *object) {
	t.disk.forget(o)
	if !o.spilled {
		t.free(o)
	}
	if o.unnamed {
		record := t.unnamed[o.Handle]
		delete(t.unnamed, o.Handle)
		t.records.used -= record.bookkeeping
		record.freed()
	}
}

func (t *Table) free(o *object) {
	t.memory.Free(o.Offset, o.Size())
	t.countMemory(o, -1)
}
