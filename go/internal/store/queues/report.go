package queues

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
)

// A side is what is known of a queue's writers or readers, for reports alone.
type side struct {
	pids     []int32
	elements int64
	waited   time.Duration
	since    time.Time // Zero unless one of them waits.
}

func (s *side) note(pid int32) {
	const remembered = 64
	if !slices.Contains(s.pids, pid) {
		s.pids = append(s.pids[max(len(s.pids)-remembered+1, 0):], pid)
	}
}

func (s *side) setWaiting(waiting bool) {
	switch {
	case waiting && s.since.IsZero():
		s.since = time.Now()
	case !waiting && !s.since.IsZero():
		s.waited, s.since = s.waited+time.Since(s.since), time.Time{}
	}
}

func (s *side) report(waits []*wait, connected map[int32]bool) stats.Side {
	report := stats.Side{PIDs: []int32{}, Elements: s.elements, WaitSeconds: s.waited.Seconds(), Waiting: []stats.Wait{}}
	if !s.since.IsZero() {
		report.WaitSeconds += time.Since(s.since).Seconds()
	}
	for _, pid := range slices.Sorted(slices.Values(s.pids)) {
		if connected[pid] {
			report.PIDs = append(report.PIDs, pid)
		}
	}
	counts := map[stats.Wait]int{}
	for _, w := range waits {
		counts[stats.Wait{PID: w.member.session.PID, For: w.reason}]++
	}
	for _, w := range slices.SortedFunc(maps.Keys(counts), func(a, b stats.Wait) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), strings.Compare(a.For, b.For))
	}) {
		w.Count = counts[w]
		report.Waiting = append(report.Waiting, w)
	}
	return report
}

// Report fills in what the registry and its table know.
func (r *Registry) Report(store *stats.Store) {
	r.table.Report(store, r.keeper)
	store.Reads, store.ReadBytes = store.Reads+r.takes, store.ReadBytes+r.takenBytes
	connected := map[int32]bool{}
	for _, p := range store.Processes {
		connected[p.PID] = true
	}
	store.Queues = []stats.Queue{}
	for _, name := range slices.Sorted(maps.Keys(r.queues)) {
		q := r.queues[name]
		report := stats.Queue{
			Name: printable.Text(name), Barrier: q.Kind == Barrier,
			Ready: len(q.ready), Incomplete: len(q.incomplete), Capacity: q.Capacity, Closed: q.closed,
			Writers: q.writers.report(q.offers, connected), Readers: q.readers.report(slices.Concat(q.takers, q.others), connected),
		}
		if q.failure != nil {
			report.Failure = printable.Text(q.failure.Error())
		}
		store.Queues = append(store.Queues, report)
	}
}
