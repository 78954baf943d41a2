package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// noticeable is the least percentage of the time for which a wait is worth reporting.
const noticeable = 5

func (s screen) percentOfTime(secondsNow, secondsBefore float64) float64 {
	return min(100*(secondsNow-secondsBefore)/s.seconds(), 100)
}

// bottleneck blames whoever the others wait for.
func (s screen) bottleneck(q, before stats.Queue) string {
	readers := s.percentOfTime(q.Readers.WaitSeconds, before.Readers.WaitSeconds)
	writers := s.percentOfTime(q.Writers.WaitSeconds, before.Writers.WaitSeconds)
	producers := s.progress(q, before)
	var laggard progress
	if len(producers) > 0 {
		laggard = slices.MaxFunc(producers, func(a, b progress) int { return cmp.Compare(a.lag, b.lag) })
	}
	switch waited := max(readers, writers); {
	case q.Failure != "":
		return q.Failure
	case q.Closed:
		return "none: it is closed"
	case s.slowestGroup(q) != "" && (writers >= noticeable || q.Ready > before.Ready+1):
		return fmt.Sprintf("group %s: writers wait %.0f%% of the time", s.slowestGroup(q), writers)
	case kindOf(q) == wire.Service && min(q.Ready, before.Ready) > 0:
		return "servers: calls are waiting for one"
	case kindOf(q) == wire.Service || kindOf(q) == wire.Latest:
		return "-"
	case kindOf(q) == wire.Sequence && readers >= noticeable:
		return fmt.Sprintf(
			"workers: the trainer waits %.0f%% of the time; raise workers=, or speed up the source",
			readers,
		)
	case kindOf(q) == wire.Sequence && q.Ready > 0:
		return "trainer: batches are ready in time, so more workers gain nothing"
	case waited >= noticeable && missingProducers(q) > 0 && (readers >= writers || q.Ready == 0):
		return fmt.Sprintf("writers: %d of %d producers have not joined", missingProducers(q), q.ExpectedProducers)
	case waited >= noticeable && laggard.lag >= max(waited/3, noticeable):
		return fmt.Sprintf("producer %d: it lags the others %.0f%% of the time", laggard.pid, laggard.lag)
	case readers >= max(writers, noticeable):
		return fmt.Sprintf("writers: readers wait %.0f%% of the time%s", readers, slowest(producers))
	case writers >= noticeable:
		return fmt.Sprintf("readers: writers wait %.0f%% of the time", writers)
	case q.Ready > before.Ready+1:
		return "readers: it is filling up"
	}
	return "-"
}

// slowestGroup names the area's reader group that has the most left to read, or returns "" if it has none.
func (s screen) slowestGroup(area stats.Queue) string {
	for _, q := range s.now.Queues {
		name, isItsGroup := strings.CutPrefix(q.Name, area.Name+wire.GroupSeparator)
		if isItsGroup && q.Ready == area.Ready {
			return name
		}
	}
	return ""
}

// progress is what one producer has done since the earlier report.
type progress struct {
	pid      int32
	elements int64
	lag      float64 // For this percentage of the time, others had ended the epoch and it had not.
}

func (s screen) progress(q, before stats.Queue) (all []progress) {
	earlier := map[int64]stats.Producer{}
	for _, p := range before.Producers {
		earlier[p.Order] = p
	}
	for _, p := range q.Producers {
		was := earlier[p.Order]
		all = append(all, progress{p.PID, p.Elements - was.Elements, s.percentOfTime(p.LagSeconds, was.LagSeconds)})
	}
	return all
}

// slowest names a producer that has written less than half as much as another, if there is one.
func slowest(producers []progress) string {
	if len(producers) == 0 {
		return ""
	}
	byElements := func(a, b progress) int { return cmp.Compare(a.elements, b.elements) }
	least, most := slices.MinFunc(producers, byElements), slices.MaxFunc(producers, byElements)
	if 2*least.elements+1 >= most.elements {
		return ""
	}
	return fmt.Sprintf("; producer %d lags", least.pid)
}
