package objects

import (
	"fmt"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Room returns the size of the largest object that could be created now, with no wait for the disk.
func (t *Table) Room() int64 { return max(0, t.roomByEviction()-t.promised) }

func (t *Table) roomByEviction() int64 { return t.capacity - t.used + t.lru.bytes }

// roomBySpilling is the most room that there could be, if the disk took everything that no one holds.
func (t *Table) roomBySpilling() int64 { return t.capacity - t.used + t.evictableBytes() }

func (t *Table) evictableBytes() int64 { return t.lru.bytes + t.unsaved.bytes + t.disk.savingBytes }

// Fits reports whether the session can create size more bytes without an eviction.
func (s *Session) Fits(size int64) bool {
	t := s.table
	return size <= min(t.capacity-t.used, t.Room()) && t.records.has(objectCost) &&
		(s.quota == nil || size <= s.quota.limit-s.quota.used)
}

// CheckRoom returns the error that a create of size bytes would get at once, or nil if evictions may make it fit.
func (s *Session) CheckRoom(size int64, policy Eviction) error {
	return s.table.checkRoom(size, policy, s.quota.overflow(size))
}

func (t *Table) errFull(format string, args ...any) error {
	return wire.Errorf(wire.ResourceExhausted, "store full: %s%s", fmt.Sprintf(format, args...), t.ExplainFull())
}

// checkCreate fails if no eviction could make room for the request, in the store and in q, which may be nil.
func (t *Table) checkCreate(r Request, q *quota) error {
	size := r.DataSize + r.MetadataSize
	if !q.allows(size) {
		return wire.Errorf(wire.ResourceExhausted, "an object of %s exceeds this client's quota of %s",
			bytesize.Format(size), bytesize.Format(q.limit))
	}
	if err := t.checkRoom(size, r.Eviction, q.overflow(size)); err != nil {
		return err
	}
	if r.Eviction == EvictNothing && !t.records.has(objectCost) {
		return t.errSpent(t.records, objectCost, "objects")
	}
	return t.CheckBookkeeping(r.Bookkeeping)
}

// checkRoom counts the objects in overflow as ones that leave their quota first.
func (t *Table) checkRoom(size int64, policy Eviction, overflow []*object) error {
	if size > t.capacity-t.used {
		t.OnShortage()
	}
	free, room := t.capacity-t.used, t.roomBySpilling()
	var freeing int64
	for _, o := range overflow {
		if t.mayLeaveMemory(o) {
			freeing += o.Size()
		}
	}
	switch {
	case size > room+freeing || policy == EvictNothing && size > min(free, t.Room()):
		return t.errFull(
			"need %s (%d bytes); of its capacity of %s (%d bytes), "+
				"%s is used and %s is held, pinned, unsealed or in a quota",
			bytesize.Format(size), size, bytesize.Format(t.capacity), t.capacity,
			bytesize.Format(t.used), bytesize.Format(t.capacity-room))
	case size <= free:
		return nil
	}
	// The last object to go may free more than is lacking. Among very many small ones that hardly counts.
	for _, list := range []*lru{&t.lru, &t.unsaved} {
		for o, steps := list.oldest, 0; o != nil && freeing < size-free && steps < SliceSize; o = o.newer {
			freeing, steps = freeing+o.Size(), steps+1
		}
	}
	return t.memory.CheckRoom(size, max(freeing, size-free))
}
