package arena

// A gapWatch notices when many free bytes have become stranded: they share pages with allocated bytes, so they can
// be neither punched nor used for anything large.
type gapWatch struct {
	tolerated int64
	lowest    int64 // The fewest bytes that have been stranded since the watch began.
	report    func()
}

func (w *gapWatch) note(stranded int64) {
	w.lowest = min(w.lowest, stranded)
	if report := w.report; report != nil && stranded > w.lowest+w.tolerated {
		w.report = nil
		report()
	}
}

// WatchGaps calls report once, from within Free, when the stranded bytes have grown by about a sixteenth of the
// capacity. report must not call the arena.
func (a *Arena) WatchGaps(report func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.gaps = gapWatch{tolerated: a.budget / 16, lowest: a.free.stranded, report: report}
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
