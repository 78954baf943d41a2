package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/status"
)

// Eviction says how much a create that does not fit may evict.
type Eviction uint8

// The policies of eviction.
const (
	EvictEnough Eviction = iota
	EvictAFifth          // Of the capacity at least, as Plasma does.
	EvictNothing
)

// Fits reports whether the session can create size more bytes without an eviction.
func (s *Session) Fits(size int64) bool {
	return size <= s.table.capacity-s.table.used && (s.quota == nil || size <= s.quota.limit-s.quota.used)
}

// CheckRoom returns the error of a create of size bytes, if evictions could not make it fit.
func (s *Session) CheckRoom(size int64, policy Eviction) error {
	return s.table.checkRoom(size, policy, s.quota.overflow(size))
}

func (t *Table) checkRoom(size int64, policy Eviction, overflow []*object) error {
	shortfall := size - (t.capacity - t.used)
	if shortfall <= 0 {
		return nil
	}
	var freeing int64
	if policy != EvictNothing {
		for _, o := range overflow {
			if o.idle() {
				freeing += o.Size()
			}
		}
		for o := t.lru.oldest; o != nil && freeing < shortfall; o = o.newer {
			freeing += o.Size()
		}
	}
	if freeing < shortfall {
		return status.Errorf(status.ResourceExhausted,
			"store full: need %s (%d bytes); of its capacity of %s (%d bytes), %s is used and %s is held, pinned, unsealed or in a quota",
			bytesize.Format(size), size, bytesize.Format(t.capacity), t.capacity, bytesize.Format(t.used), bytesize.Format(t.used-t.lru.bytes))
	}
	return t.memory.CheckRoom(size, freeing)
}

// makeRoom evicts until size bytes fit in the store and in q, which may be nil.
// It evicts nothing if they never would.
func (t *Table) makeRoom(size int64, policy Eviction, q *quota) error {
	if q != nil && size > q.limit {
		return status.Errorf(status.ResourceExhausted, "an object of %s exceeds this client's quota of %s",
			bytesize.Format(size), bytesize.Format(q.limit))
	}
	overflow := q.overflow(size)
	if err := t.checkRoom(size, policy, overflow); err != nil || policy == EvictNothing {
		return err
	}
	for _, o := range overflow {
		if t.leaveQuota(o); o.idle() {
			t.evict(o)
		}
	}
	if shortfall := size - (t.capacity - t.used); shortfall > 0 {
		if policy == EvictAFifth {
			shortfall = max(shortfall, t.capacity/5)
		}
		t.Evict(shortfall)
	}
	return nil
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

// Refresh makes an object the most recently used.
func (t *Table) Refresh(id ID) {
	if o := t.objects.get(id); o != nil {
		t.refreshInQuota(o)
		t.settle(o)
	}
}

func (o *object) idle() bool { return o.holders == 0 && !o.pinned && !o.backing }

func (t *Table) evict(o *object) {
	t.totals.Evictions++
	switch {
	case o.state == sealed && t.spill != nil:
		t.spillOut(o)
	case o.state == sealed:
		t.evicted.add(o.id)
		fallthrough
	default:
		t.remove(o)
	}
	t.settle(o)
}

// recentIDs remembers the last few thousand IDs added, in two generations.
type recentIDs struct{ current, previous map[ID]bool }

func (r *recentIDs) add(id ID) {
	const generation = 4096
	if r.current == nil || len(r.current) >= generation {
		r.previous, r.current = r.current, map[ID]bool{}
	}
	r.current[id] = true
}

func (r *recentIDs) forget(id ID) {
	delete(r.current, id)
	delete(r.previous, id)
}

func (r *recentIDs) has(id ID) bool { return r.current[id] || r.previous[id] }
