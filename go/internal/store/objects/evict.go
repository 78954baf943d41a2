package objects

import (
	"bytes"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// Eviction says how much a create that does not fit may evict.
type Eviction uint8

// The policies of eviction.
const (
	EvictEnough Eviction = iota // Evict just enough for the new object.
	EvictAFifth                 // Evict at least a fifth of the capacity, as Plasma does.
	EvictNothing
)

// Fits reports whether the session can create size more bytes without an eviction.
func (s *Session) Fits(size int64) bool {
	t := s.table
	return size <= min(t.capacity-t.used, t.Room()) && t.records.has(objectCost) &&
		(s.quota == nil || size <= s.quota.limit-s.quota.used)
}

// CheckRoom returns the error that a create of size bytes would get, or nil if evictions can make it fit.
func (s *Session) CheckRoom(size int64, policy Eviction) error {
	if policy != EvictNothing && s.table.mustApply(size) {
		return nil
	}
	s.table.reportShortage(size)
	return s.table.checkRoom(size, policy, s.quota.overflow(size))
}

func (t *Table) reportShortage(size int64) {
	if size > t.capacity-t.used {
		t.OnShortage()
	}
}

func (t *Table) checkRoom(size int64, policy Eviction, overflow []*object) error {
	free, room := t.capacity-t.used, t.Room()
	var freeing int64
	if policy == EvictNothing {
		room = min(room, free)
	} else {
		for _, o := range overflow {
			if t.mayEvict(o) {
				freeing += o.Size()
			}
		}
	}
	switch {
	case size > room+freeing:
		return status.Errorf(status.ResourceExhausted,
			"store full: need %s (%d bytes); of its capacity of %s (%d bytes), "+
				"%s is used and %s is held, pinned, unsealed or in a quota",
			bytesize.Format(size), size, bytesize.Format(t.capacity), t.capacity,
			bytesize.Format(t.used), bytesize.Format(t.capacity-t.Room()))
	case size <= free:
		return nil
	}
	// The last object to go may free more than is lacking. Among very many small ones that hardly counts.
	for o, steps := t.lru.oldest, 0; o != nil && freeing < size-free && steps < SliceSize; o, steps = o.newer, steps+1 {
		freeing += o.Size()
	}
	return t.memory.CheckRoom(size, max(freeing, size-free))
}

// makeRoom evicts objects until size bytes fit in the store and in the quota q, which may be nil. If that is
// impossible, or the budget has no room for the object's bookkeeping, it evicts nothing and returns an error.
func (t *Table) makeRoom(size, bookkeeping int64, policy Eviction, q *quota) error {
	if !q.allows(size) {
		return status.Errorf(status.ResourceExhausted, "an object of %s exceeds this client's quota of %s",
			bytesize.Format(size), bytesize.Format(q.limit))
	}
	t.reportShortage(size)
	if err := t.CheckBookkeeping(bookkeeping); err != nil {
		return err
	}
	if policy == EvictNothing && !t.records.has(objectCost) {
		return t.records.errSpent(objectCost, "objects")
	}
	overflow := q.overflow(size)
	if err := t.checkRoom(size, policy, overflow); err != nil || policy == EvictNothing {
		return err
	}
	for _, o := range overflow {
		t.evictFromQuota(o)
	}
	t.Evict(t.toEvict(size, policy))
	return nil
}

// toEvict returns how many bytes the policy evicts for a new object of this size.
func (t *Table) toEvict(size int64, policy Eviction) int64 {
	shortfall := size - (t.capacity - t.used)
	switch {
	case shortfall <= 0 || policy == EvictNothing:
		return 0
	case policy == EvictAFifth:
		return max(shortfall, t.capacity/5)
	}
	return shortfall
}

// Evict evicts the least recently used objects until it has freed size bytes or there are no
// more, and returns how many it freed.
func (t *Table) Evict(size int64) (freed int64) {
	for freed < size && t.lru.oldest != nil {
		freed += t.lru.oldest.Size()
		t.evict(t.lru.oldest)
	}
	return freed
}

// Refresh marks an object as the most recently used, so that it is evicted last. It ignores an unknown ID.
func (t *Table) Refresh(id wire.ID) {
	if o := t.objects.get(id); o != nil {
		t.refreshInQuota(o)
		t.restoreInvariants(o)
	}
}

func (t *Table) mayEvict(o *object) bool {
	return o.holders == 0 && !o.pinned && !o.preparing && !t.isUnsaved(o)
}

func (t *Table) evict(o *object) {
	t.totals.Evictions++
	switch {
	case o.state == sealed && t.disk != nil:
		t.leaveMemory(o)
	case o.state == sealed && t.spill != nil:
		t.spillOut(o, bytes.Clone(t.bytes(o)))
	case o.state == sealed:
		t.evicted.add(o.id)
		fallthrough
	default:
		t.remove(o)
	}
	t.restoreInvariants(o)
}

// recentIDs remembers the last few thousand IDs that were added. When the current set is full, it replaces
// the previous one, whose IDs are forgotten.
type recentIDs struct{ current, previous map[wire.ID]bool }

func (r *recentIDs) add(id wire.ID) {
	const generation = 4096
	if len(r.current) >= generation {
		clear(r.previous) // Reusing it makes no garbage, whose collection would slow a long eviction.
		r.previous, r.current = r.current, r.previous
	}
	if r.current == nil {
		r.current = map[wire.ID]bool{}
	}
	r.current[id] = true
}

func (r *recentIDs) forget(id wire.ID) {
	delete(r.current, id)
	delete(r.previous, id)
}

func (r *recentIDs) has(id wire.ID) bool { return r.current[id] || r.previous[id] }
