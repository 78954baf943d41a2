package objects

import (
	"github.com/tfplasma/tfplasma/go/internal/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/status"
)

// Fits reports whether size more bytes fit without an eviction.
func (t *Table) Fits(size int64) bool { return size <= t.capacity-t.used }

// makeRoom evicts the least recently used objects until size bytes fit, or none if they never would.
func (t *Table) makeRoom(size int64) error {
	if t.Fits(size) {
		return nil
	}
	if kept := t.used - t.lru.bytes; size > t.capacity-kept {
		return status.Errorf(status.ResourceExhausted,
			"store full: need %s (%d bytes); of its capacity of %s (%d bytes), %s is used and %s is held, pinned or unsealed",
			bytesize.Format(size), size, bytesize.Format(t.capacity), t.capacity, bytesize.Format(t.used), bytesize.Format(kept))
	}
	var freeing int64
	for o := t.lru.oldest; !t.Fits(size - freeing); o = o.newer {
		freeing += o.Size()
	}
	if err := t.memory.CheckRoom(size, freeing); err != nil {
		return err
	}
	for !t.Fits(size) {
		id := t.lru.oldest.id
		t.Delete(id)
		t.evicted.add(id)
	}
	return nil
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
