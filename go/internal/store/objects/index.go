package objects

import (
	"hash/maphash"
	"iter"
	"maps"
)

// An index finds objects by ID. Keyed by a hash, it takes half the memory of a map by ID.
type index struct {
	seed     maphash.Seed
	byHash   map[uint64]*object
	collided map[ID]*object // Those whose hash was taken.
	peak     int
}

func newIndex() index {
	return index{seed: maphash.MakeSeed(), byHash: map[uint64]*object{}, collided: map[ID]*object{}}
}

func (x *index) hash(id *ID) uint64 { return maphash.Bytes(x.seed, id[:]) }

func (x *index) get(id ID) *object {
	if o := x.byHash[x.hash(&id)]; o != nil && o.id == id {
		return o
	}
	return x.collided[id]
}

// add needs an ID that is not in the index.
func (x *index) add(o *object) {
	if hash := x.hash(&o.id); x.byHash[hash] == nil {
		x.byHash[hash] = o
	} else {
		x.collided[o.id] = o
	}
	x.peak = max(x.peak, x.len())
}

func (x *index) remove(o *object) {
	if hash := x.hash(&o.id); x.byHash[hash] == o {
		delete(x.byHash, hash)
	} else {
		delete(x.collided, o.id)
	}
}

func (x *index) len() int { return len(x.byHash) + len(x.collided) }

func (x *index) all() iter.Seq[*object] {
	return func(yield func(*object) bool) {
		for _, part := range []iter.Seq[*object]{maps.Values(x.byHash), maps.Values(x.collided)} {
			for o := range part {
				if !yield(o) {
					return
				}
			}
		}
	}
}

// Compact lets go of bookkeeping that is mostly unused, as Go's maps never do. It reports whether
// that left much garbage.
func (t *Table) Compact() bool {
	const worthwhile = 10_000
	x := &t.objects
	if x.peak < worthwhile || x.len() > x.peak/8 {
		return false
	}
	smaller := make(map[uint64]*object, x.len())
	maps.Copy(smaller, x.byHash)
	x.byHash, x.peak = smaller, x.len()
	return true
}
