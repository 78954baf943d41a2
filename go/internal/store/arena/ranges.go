package arena

import "math"

// Ranges hands out ranges of a file that has no set size. It reuses the ones that have been given back.
type Ranges struct{ free extentSet }

// NewRanges returns the ranges of an empty file.
func NewRanges() *Ranges {
	r := &Ranges{newExtentSet()}
	r.free.add(extent{0, math.MaxInt64})
	return r
}

// Take returns the offset of a free range of size bytes.
func (r *Ranges) Take(size int64) int64 {
	found, _ := r.free.bestFit(size) // The last extent is larger than any disk.
	r.free.remove(extent{found.start, found.start + size})
	return found.start
}

// Give frees a range that Take has returned.
func (r *Ranges) Give(offset, size int64) { r.free.add(extent{offset, offset + size}) }
