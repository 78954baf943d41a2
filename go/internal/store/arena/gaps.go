package arena

// A gapWatch notices when many free bytes have become stranded: they share pages with allocated bytes, so they can
// be neither punched nor used for anything large.
type gapWatch struct {
	tolerated int64
	// These are the lowest figures since the watch began. The footprint is the allocated and the stranded bytes.
	lowestStranded, lowestFootprint int64
	report                          func()
}

func (w *gapWatch) note(allocated, stranded int64) {
	footprint := allocated + stranded
	w.lowestStranded, w.lowestFootprint = min(w.lowestStranded, stranded), min(w.lowestFootprint, footprint)
	// Gaps that could not be closed last time, because their neighbours were held, matter again once the file grows.
	isDue := stranded > w.lowestStranded+w.tolerated ||
		stranded > w.tolerated && footprint > w.lowestFootprint+w.tolerated
	if report := w.report; report != nil && isDue {
		w.report = nil
		report()
	}
}

// WatchGaps calls report once, from within Allocate or Free, when the stranded bytes have grown by about a sixteenth of
// the capacity, or when there are that many and the file has grown as much. report must not call the arena.
func (a *Arena) WatchGaps(report func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.gaps = gapWatch{a.budget / 16, a.free.stranded, a.allocated + a.free.stranded, report}
}

// IsSparse reports whether more than a 32nd of the bytes from start up to end are stranded.
func (a *Arena) IsSparse(start, end int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	var stranded int64
	for _, gap := range a.free.within(extent{start, end}) {
		stranded += gap.strandedBytes()
	}
	return stranded > (end-start)/32
}
