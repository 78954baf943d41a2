package objects

import (
	"hash/maphash"
	"iter"
	"maps"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// An index finds objects by ID. Its keys are hashes, which takes half the memory of a map keyed by ID.
type index struct {
	seed     maphash.Seed
	byHash   map[uint64]*object
	collided map[wire.ID]*object // The objects whose hash was already in byHash.
	peak     int                 // The most objects that it has had since the last Compact.
}

func newIndex() index {
	return index{seed: maphash.MakeSeed(), byHash: map[uint64]*object{}, collided: map[wire.ID]*object{}}
}

func (x *index) hash(id *wire.ID) uint64 { return maphash.Bytes(x.seed, id[:]) }

func (x *index) get(id wire.ID) *object {
	if o := x.byHash[x.hash(&id)]; o != nil && o.id == id {
		return o
	}
	return x.collided[id]
}

// add inserts an object whose ID is not in the index yet.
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

// all may be paused while the table changes. It then yields every object that stays, and perhaps some new ones.
func (x *index) all() iter.Seq[*object] {
	return func(yield func(*object) bool) {
		for _, part := range []iter.Seq[*object]{maps.Values(x.byHash), maps.Values(x.collided)} {
			for o := range part {
				// Compact may have replaced the map, and the old one keeps the objects that have gone since.
				if isListed := o.state == draft || o.state == sealed; isListed && !yield(o) {
					return
				}
			}
		}
	}
}

// Compact rebuilds the index if most of its objects have gone, because Go's maps never shrink. It reports
// whether there is much garbage to collect, from that or from spilled objects that have gone.
func (t *Table) Compact() bool {
	const worthwhileObjects, worthwhileBytes = 10_000, 8 << 20
	muchSpillFreed := t.disk.freedBytes >= worthwhileBytes
	if muchSpillFreed {
		t.disk.freedBytes = 0
	}
	x := &t.objects
	if x.peak < worthwhileObjects || x.len() > x.peak/8 {
		return muchSpillFreed
	}
	smaller := make(map[uint64]*object, x.len())
	maps.Copy(smaller, x.byHash)
	x.byHash, x.peak = smaller, x.len()
	return true
}
