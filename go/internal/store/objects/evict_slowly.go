package objects

// This file evicts when that is long work: one large object takes the place of very many small ones, or evicted objects
// are copied to the heap.

// evictsSlowly reports whether to evict size bytes takes more than one slice.
func (t *Table) evictsSlowly(size int64) bool {
	steps := 0
	for o := t.lru.oldest; o != nil && size > 0 && steps <= SliceSize; o = o.newer {
		size, steps = size-o.Size(), steps+t.stepsToEvict(o)
	}
	return steps > SliceSize && t.Later != nil
}

// mustEvictSlowly reports whether evictions can make room for the request, but are long work.
func (t *Table) mustEvictSlowly(size int64, r Request, q *quota) bool {
	if t.Later == nil || r.Eviction == EvictNothing || !q.allows(size) {
		return false
	}
	t.reportShortage(size)
	overflow := q.overflow(size)
	return (len(overflow) > SliceSize || t.evictsSlowly(t.toEvict(size, r.Eviction))) &&
		t.checkRoom(size, r.Eviction, overflow) == nil && t.CheckBookkeeping(r.Bookkeeping) == nil
}

func (t *Table) stepsToEvict(o *object) int {
	if t.spill == nil {
		return 1
	}
	return 1 + int(o.Size()/bytesPerStep)
}

// EvictInSlices is Evict that lets others be served meanwhile. It passes its result to then, at once or later.
func (t *Table) EvictInSlices(size int64, then func(freed int64)) {
	t.evictUntil(0, func(freed int64) bool { return freed >= size }, then)
}

// evictUntil evicts until enough says so or nothing is left. Both functions get a count that starts from freed.
func (t *Table) evictUntil(freed int64, enough func(freed int64) bool, then func(freed int64)) {
	for steps := 0; !enough(freed) && t.lru.oldest != nil; {
		o := t.lru.oldest
		if t.copiesSlowly(o) {
			t.spillOutSlowly(o, func(more int64) { t.evictUntil(freed+more, enough, then) })
			return
		}
		if steps >= SliceSize && t.Later != nil {
			t.Later(func() { t.evictUntil(freed, enough, then) })
			return
		}
		freed, steps = freed+o.Size(), steps+t.stepsToEvict(o)
		t.evict(o)
	}
	then(freed)
}

// evictFor evicts in slices until o fits, and then gives it memory. then gets the results of giveMemory, and is never
// called before evictFor returns. Until then, o is marked as spilled and preparing.
func (t *Table) evictFor(o *object, policy Eviction, then func(prepare func() error, err error)) {
	size := o.Size()
	wanted := t.toEvict(size, policy)
	enough := func(freed int64) bool {
		fits := size <= t.capacity-t.used
		return o.state == removed || fits && (policy != EvictAFifth || freed >= wanted)
	}
	o.spilled, o.preparing = true, true
	t.promised += size
	t.Later(func() {
		t.evictUntil(0, enough, func(int64) {
			t.promised -= size
			if t.OnRoom(); o.state == removed {
				then(nil, errUnwanted)
			} else {
				then(t.giveMemory(o))
			}
		})
	})
}
