package objects

import "github.com/tfplasma/tfplasma/go/internal/transport/wire"

// To evict an object is to take its memory. A saved object is then spilled, and comes back when it is read. Any other
// is dropped, which happens only in a cache.

// Eviction says how much a create that does not fit may evict.
type Eviction uint8

// The policies of eviction.
const (
	EvictEnough Eviction = iota // Evict just enough for the new object.
	EvictAFifth                 // Evict at least a fifth of the capacity, as Plasma does.
	EvictNothing
)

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

// Evict evicts the least recently used objects until it has freed size bytes or there are no more. It passes the number
// of bytes to then, at once or later. A cache drops even the objects that no one has read.
func (t *Table) Evict(size int64, then func(freed int64)) {
	wanted, freed := min(size, t.used), int64(0)
	var proceed func()
	proceed = func() {
		if t.isCache {
			t.giveUpSaving(wanted - freed - t.lru.bytes)
		}
		freed += t.evictSlice(wanted - freed)
		if freed < wanted && t.lru.oldest == nil && !t.isCache {
			t.prepareEviction(wanted - freed)
		}
		switch {
		case freed >= wanted:
			then(freed)
		case t.lru.oldest != nil || t.isCache && t.unsaved.oldest != nil:
			t.Later(proceed)
		case t.disk.jobs > 0:
			t.disk.afterJob = append(t.disk.afterJob, proceed)
		default:
			then(freed)
		}
	}
	t.disk.failure = nil
	proceed()
}

// evictSlice evicts until it has freed size bytes, the LRU list is empty, or a slice is over. It returns the bytes.
func (t *Table) evictSlice(size int64) (freed int64) {
	for steps := 0; freed < size && t.lru.oldest != nil && steps < SliceSize; steps++ {
		freed += t.lru.oldest.Size()
		t.evict(t.lru.oldest)
	}
	return freed
}

// evictsSlowly reports whether to evict size bytes takes more than one slice.
func (t *Table) evictsSlowly(size int64) bool {
	steps := 0
	for o := t.lru.oldest; o != nil && size > 0 && steps <= SliceSize; o = o.newer {
		size, steps = size-o.Size(), steps+1
	}
	return steps > SliceSize
}

// Refresh marks an object as the most recently used, so that it is evicted last. It ignores an unknown ID.
func (t *Table) Refresh(id wire.ID) {
	if o := t.objects.get(id); o != nil {
		t.refreshInQuota(o)
		t.restoreInvariants(o)
	}
}

// mayLeaveMemory reports whether o could be evicted, perhaps after it has been saved.
func (t *Table) mayLeaveMemory(o *object) bool {
	return o.holders == 0 && !o.preparing && !o.spilled && (!o.pinned || !t.isCache)
}

// evict needs an object that is saved, or else that may be dropped.
func (t *Table) evict(o *object) {
	t.totals.Evictions++
	switch {
	case o.state != sealed:
		t.remove(o)
	case t.isSaved(o) && !t.isDisposable(o):
		t.free(o)
		o.spilled = true
		t.disk.countSpilled(o, 1)
	default:
		t.evicted.add(o.id)
		t.remove(o)
	}
	t.restoreInvariants(o)
}

// isDisposable reports whether an object is dropped, and not spilled, when its memory is needed.
func (t *Table) isDisposable(o *object) bool {
	return o.state == abandoned || t.isCache && (o.wasRead || t.disk.Disk == nil)
}
