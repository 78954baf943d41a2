package queues

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

const (
	longWait = wire.LongWaitSeconds * time.Second
	// Waits count ticks, because reading the clock for each would slow the short ones down.
	tick = 500 * time.Millisecond
	// A wait's first tick may come at once.
	ticksInLongWait = int(longWait/tick) + 1
)

// warning is what a queue has to tell its readers.
type warning struct {
	warnings    int
	lastWarning string
	visits      map[*Member]*visit
}

// A visit is what a connection has been told about a queue, so that it hears each thing once.
type visit struct {
	toldWarnings int
	toldRestart  bool
	toldWaits    []reason
	// heardFailures says, for each reader, how many producers had failed when it last got that as an error.
	heardFailures map[uint64]int
}

// visitOf returns the member's visit. From then on, the queue's kind learns of the member's end.
func (q *queue) visitOf(m *Member) *visit {
	v := q.visits[m]
	if v == nil {
		if q.visits == nil {
			q.visits = map[*Member]*visit{}
		}
		v = &visit{}
		q.visits[m], m.visited[q] = v, struct{}{}
	}
	return v
}

// warnReaders gives each reader a notice with its next take.
func (q *queue) warnReaders(text string) { q.warnings, q.lastWarning = q.warnings+1, text }

func (t *taker) notify(format string, args ...any) {
	t.member.notify(t.request, fmt.Sprintf(format, args...))
}

func (t *taker) passOnWarning() {
	if q := t.queue; q.warnings > 0 {
		if v := q.visitOf(t.member); v.toldWarnings < q.warnings {
			v.toldWarnings = q.warnings
			t.notify("%s", q.lastWarning)
		}
	}
}

// warnOfRestart tells a reader that the queue is not the one that it once opened.
func (t *taker) warnOfRestart() {
	if t.followsRestart() {
		if v := t.queue.visitOf(t.member); !v.toldRestart {
			v.toldRestart = true
			t.notify("%s.", restartText(t.spec))
		}
	}
}

// scheduleTick makes sure that a tick is coming. Ticks stop once no wait or lane needs them.
func (r *Registry) scheduleTick() {
	if r.tickScheduled {
		return
	}
	r.tickScheduled = true
	r.scheduler.After(tick, func() {
		r.tickScheduled = false
		for _, q := range r.queues {
			for _, w := range slices.Concat(q.offers, q.takes, q.others) {
				q.tickFor(w)
			}
			if q.lane != nil {
				q.lane.tick()
			}
		}
	})
}

func (q *queue) tickFor(w *wait) {
	switch w.ticks++; {
	case w.reason == forCalls: // It is normal for a server to be idle.
	case w.ticks < ticksInLongWait:
		q.registry.scheduleTick()
	case w.ticks == ticksInLongWait:
		if v := q.visitOf(w.member); !slices.Contains(v.toldWaits, w.reason) {
			v.toldWaits = append(v.toldWaits, w.reason)
			w.member.notify(w.request, fmt.Sprintf("%s: still waiting, after %d s, for %s. %s",
				q.Spec, wire.LongWaitSeconds, q.explain(w.reason), remedyFor(w.reason)))
		}
	}
}

// renewNotices lets readers hear once more of a long wait for this reason, because its cause has changed.
func (q *queue) renewNotices(waitsFor reason) {
	for _, v := range q.visits {
		v.toldWaits = slices.DeleteFunc(v.toldWaits, func(told reason) bool { return told == waitsFor })
	}
	for _, w := range q.takes {
		w.ticks = min(w.ticks, ticksInLongWait-1)
	}
	q.registry.scheduleTick()
}

func remedyFor(waitsFor reason) string {
	switch waitsFor {
	case forReader:
		return "Check that a reader is running, unless it is meant to start later."
	case forBatch:
		return "To see where the source spends that time, pass workers=0 and press Ctrl-C."
	case forVersion:
		return "Check that its publisher is running, with this name and store."
	case forAnswer:
		return "Check that a server is running, with this name and store, and that it is not stuck."
	case forStoreRoom:
		return "Release what readers keep, or give the store more memory: tfplasma top shows who holds it."
	}
	return "Check that every producer is running, with this name and store, and is not waiting for this reader."
}

// explain adds to a reason what the queue knows of the cause.
func (q *queue) explain(waitsFor reason) string {
	var causes []string
	cause := q.kind.status().cause
	switch {
	case waitsFor == forReader && q.readers.elements == 0 && cause == "":
		causes = append(causes, "nothing has been read yet")
	case waitsFor == forReader || waitsFor == forStoreRoom:
	case q.vacancies > 0 && !q.hasProducers:
		causes = append(causes, "a producer has failed, and none has replaced it")
	case q.joined() == 1 && q.Producers > 1:
		causes = append(causes, fmt.Sprintf("1 of %d producers has joined", q.Producers))
	case q.joined() < q.Producers:
		causes = append(causes, fmt.Sprintf("%d of %d producers have joined", q.joined(), q.Producers))
	case cause != "":
	case len(q.active) > 0:
		causes = append(causes, "the epoch is still being written by process "+q.unendedProducers())
	case q.writers.elements == 0:
		causes = append(causes, "no producer has joined, and nothing has been written")
	}
	if cause != "" {
		causes = append(causes, cause)
	}
	if len(causes) == 0 {
		return string(waitsFor)
	}
	return string(waitsFor) + ": " + strings.Join(causes, "; ")
}

// unendedProducers lists the processes of the first few producers that have not ended the epoch.
func (q *queue) unendedProducers() string {
	const shown = 8
	var pids []string
	for _, p := range q.active {
		if pid := fmt.Sprint(p.member.session.PID); !q.ended[p] && !slices.Contains(pids, pid) {
			if pids = append(pids, pid); len(pids) == shown {
				break
			}
		}
	}
	slices.Sort(pids)
	return strings.Join(pids, ", ")
}
