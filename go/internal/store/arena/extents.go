package arena

import "github.com/google/btree"

// An extent is the half-open byte range [start, end).
type extent struct{ start, end int64 }

func (e extent) size() int64 { return e.end - e.start }

// outward is the smallest range of whole units that covers e.
func (e extent) outward(unit int64) extent {
	return extent{roundDown(e.start, unit), roundUp(e.end, unit)}
}

// inward is the largest range of whole units inside e. Its size is not positive if there is none.
func (e extent) inward(unit int64) extent {
	return extent{roundUp(e.start, unit), roundDown(e.end, unit)}
}

func (e extent) intersect(other extent) extent {
	return extent{max(e.start, other.start), min(e.end, other.end)}
}

func roundDown(n, unit int64) int64 { return n / unit * unit }
func roundUp(n, unit int64) int64   { return roundDown(n+unit-1, unit) }

// An extentSet is a set of bytes, kept as extents that neither overlap nor touch.
type extentSet struct {
	byStart, bySize *btree.BTreeG[extent]
	bytes           int64
	stranded        int64 // This many of the bytes share a small page with others that are not in the set.
}

// strandedBytes returns how many bytes of e lie outside its whole pages.
func (e extent) strandedBytes() int64 {
	const smallPage = 4 << 10
	return e.size() - max(e.inward(smallPage).size(), 0)
}

func newExtentSet() extentSet {
	const degree = 16
	return extentSet{
		byStart: btree.NewG(degree, func(a, b extent) bool { return a.start < b.start }),
		bySize: btree.NewG(degree, func(a, b extent) bool {
			return a.size() < b.size() || a.size() == b.size() && a.start < b.start
		}),
	}
}

func (s *extentSet) insert(e extent) {
	if e.size() > 0 {
		s.byStart.ReplaceOrInsert(e)
		s.bySize.ReplaceOrInsert(e)
		s.bytes += e.size()
		s.stranded += e.strandedBytes()
	}
}

func (s *extentSet) erase(e extent) {
	s.byStart.Delete(e)
	s.bySize.Delete(e)
	s.bytes -= e.size()
	s.stranded -= e.strandedBytes()
}

// floor returns the last extent that starts at or before offset, or an empty one.
func (s *extentSet) floor(offset int64) (found extent) {
	s.byStart.DescendLessOrEqual(extent{start: offset}, func(e extent) bool {
		found = e
		return false
	})
	return found
}

// within returns the parts of e that are in the set.
func (s *extentSet) within(e extent) (parts []extent) {
	s.byStart.DescendLessOrEqual(extent{start: e.end - 1}, func(member extent) bool {
		if member.end > e.start {
			parts = append(parts, member.intersect(e))
		}
		return member.start > e.start
	})
	return parts
}

// bestFit returns the smallest extent of at least size bytes, the lowest among equals.
func (s *extentSet) bestFit(size int64) (found extent, ok bool) {
	s.bySize.AscendGreaterOrEqual(extent{0, size}, func(e extent) bool {
		found, ok = e, true
		return false
	})
	return found, ok
}

// add adds e, none of which may be in the set.
func (s *extentSet) add(e extent) {
	if e.size() <= 0 {
		return
	}
	if before := s.floor(e.start); before.size() > 0 && before.end == e.start {
		s.erase(before)
		e.start = before.start
	}
	if after, ok := s.byStart.Get(extent{start: e.end}); ok {
		s.erase(after)
		e.end = after.end
	}
	s.insert(e)
}

// remove removes the bytes of e, and returns the parts of e that were not in the set.
func (s *extentSet) remove(e extent) (absent []extent) {
	for e.size() > 0 {
		member := s.floor(e.end - 1)
		if member.end <= e.start {
			return append(absent, e)
		}
		if member.end < e.end {
			absent = append(absent, extent{member.end, e.end})
		}
		s.erase(member)
		s.insert(extent{member.start, e.start})
		s.insert(extent{e.end, member.end})
		e.end = member.start
	}
	return absent
}
