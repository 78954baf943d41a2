package queues

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// A stopwatch adds up the time for which it runs.
type stopwatch struct {
	total time.Duration
	since time.Time // It is zero unless the stopwatch runs.
}

func (s *stopwatch) run(running bool) {
	switch {
	case running && s.since.IsZero():
		s.since = time.Now()
	case !running && !s.since.IsZero():
		s.total, s.since = s.total+time.Since(s.since), time.Time{}
	}
}

func (s *stopwatch) elapsed() time.Duration {
	if s.since.IsZero() {
		return s.total
	}
	return s.total + time.Since(s.since)
}

// A side is what reports say of a queue's writers, or of its readers.
type side struct {
	pids     []int32
	elements int64
	waited   stopwatch // It runs while at least one of them waits.
}

func (s *side) note(pid int32) {
	const remembered = 64
	if !slices.Contains(s.pids, pid) {
		s.pids = append(s.pids[max(len(s.pids)-remembered+1, 0):], pid)
	}
}

// timeWaits starts and stops the stopwatches after a change to the queue.
func (q *queue) timeWaits() {
	q.writers.waited.run(len(q.offers) > 0)
	q.readers.waited.run(len(q.takes) > 0)
	someAreAhead := q.epochEnding || q.finished > 0
	if !someAreAhead && !q.lagIsTimed {
		return
	}
	q.lagIsTimed = someAreAhead
	for _, p := range q.active {
		// A producer that waits for room is held up by the readers, and is not slow itself.
		waitsForRoom := slices.ContainsFunc(q.offers, func(w *wait) bool {
			return w.member == p.member && w.reason != forProducers
		})
		p.lag.run(someAreAhead && !q.ended[p] && !waitsForRoom)
	}
}

func (s *side) report(waits []*wait, connected map[int32]bool) stats.Side {
	report := stats.Side{
		PIDs:        []int32{},
		Elements:    s.elements,
		WaitSeconds: s.waited.elapsed().Seconds(),
		Waiting:     []stats.Wait{},
	}
	for _, pid := range slices.Sorted(slices.Values(s.pids)) {
		if connected[pid] {
			report.PIDs = append(report.PIDs, pid)
		}
	}
	counts := map[stats.Wait]int{}
	for _, w := range waits {
		counts[stats.Wait{PID: w.member.session.PID, For: string(w.reason)}]++
	}
	for _, w := range slices.SortedFunc(maps.Keys(counts), func(a, b stats.Wait) int {
		return cmp.Or(cmp.Compare(a.PID, b.PID), strings.Compare(a.For, b.For))
	}) {
		w.Count = counts[w]
		report.Waiting = append(report.Waiting, w)
	}
	return report
}

func (q *queue) report(connected map[int32]bool) stats.Queue {
	now := q.status()
	report := stats.Queue{
		Name: printable.Text(q.Name), Barrier: q.Kind == wire.Barrier, Kind: uint8(q.Kind),
		Ready: now.ready, Incomplete: now.incomplete, Version: now.version, Expired: now.expired,
		Capacity: q.Capacity, Closed: q.closed, Lane: q.lane != nil,
		Writers: q.writers.report(q.offers, connected),
		Readers: q.readers.report(slices.Concat(q.takes, q.others), connected),

		ExpectedProducers: q.Producers, FinishedProducers: q.finished, Producers: []stats.Producer{},
	}
	if q.lane != nil {
		q.lane.reportWaits(&report)
	}
	if q.damage != nil || q.vacancies > 0 {
		report.Failure = printable.Text(cmp.Or(q.damage, q.failure).Error())
	}
	for _, p := range q.active {
		report.Producers = append(report.Producers, stats.Producer{
			PID: p.member.session.PID, Order: p.order, Elements: p.written, LagSeconds: p.lag.elapsed().Seconds(),
		})
	}
	slices.SortFunc(report.Producers, func(a, b stats.Producer) int { return cmp.Compare(a.Order, b.Order) })
	return report
}

// Report fills in what the registry and its table know of the store.
func (r *Registry) Report(store *stats.Store) {
	for _, q := range r.queues {
		q.updateCounts()
	}
	r.table.Report(store, r.keeper)
	for l := range r.openLanes {
		l.reportMemory(store)
	}
	store.Writes, store.WrittenBytes = store.Writes+r.laneWrites, store.WrittenBytes+r.laneWrittenBytes
	store.Reads, store.ReadBytes = store.Reads+r.takes, store.ReadBytes+r.takenBytes
	connected := map[int32]bool{}
	for _, p := range store.Processes {
		connected[p.PID] = true
	}
	store.Queues = []stats.Queue{}
	for _, name := range slices.Sorted(maps.Keys(r.queues)) {
		store.Queues = append(store.Queues, r.queues[name].report(connected))
	}
}
