package objects

import (
	"hash/maphash"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// evictedGeneration is how many of the latest dropped objects a cache is sure to remember.
const evictedGeneration = 1 << 18

// evictedIDs remembers which objects a cache has dropped, so that a get of one fails and does not wait. It keeps only
// their hashes. When the current set is full it replaces the previous one, whose IDs are forgotten.
type evictedIDs struct{ current, previous map[uint64]struct{} }

var evictedSeed = maphash.MakeSeed()

func (e *evictedIDs) add(id wire.ID) {
	if len(e.current) >= evictedGeneration {
		clear(e.previous) // Reusing it makes no garbage, whose collection would slow a long eviction.
		e.previous, e.current = e.current, e.previous
	}
	if e.current == nil {
		e.current = map[uint64]struct{}{}
	}
	e.current[maphash.Comparable(evictedSeed, id)] = struct{}{}
}

func (e *evictedIDs) forget(id wire.ID) {
	if e.current != nil {
		hash := maphash.Comparable(evictedSeed, id)
		delete(e.current, hash)
		delete(e.previous, hash)
	}
}

func (e *evictedIDs) has(id wire.ID) bool {
	hash := maphash.Comparable(evictedSeed, id)
	_, inCurrent := e.current[hash]
	_, inPrevious := e.previous[hash]
	return inCurrent || inPrevious
}
