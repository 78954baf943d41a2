//go:build faults

// Package faults kills and stops real clients, and audits the store afterwards. It needs `make build`.
package faults

import (
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/testing/check"
)

var (
	kills = flag.Int("kills", 200, "how many workers to kill at random")
	seed  = flag.Uint64("seed", 1, "chooses whom to kill, and when")
)

// With the transport "socket", a client uses no lanes.
var transports = []string{"ring", "socket"}

func forEachClient(t *testing.T, test func(t *testing.T, start starter)) {
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) { test(t, newStarter(t, kind)) })
	}
}

// A step is the arrival of a request, or the moment before or after its reply is sent.
func TestKilledAtEachStep(t *testing.T) {
	forEachClient(t, func(t *testing.T, start starter) {
		var stepsLeft atomic.Int64
		r := newTrial(t, func(pid int32) {
			if int(pid) != os.Getpid() && stepsLeft.Add(-1) == 0 {
				check.Must(0, unix.Kill(int(pid), unix.SIGKILL))
			}
		})
		steps := int64(0)
		for stepsLeft.Load() <= 0 {
			steps++
			stepsLeft.Store(steps)
			w := r.start(start, "ring", 1)
			if !w.ended(60_000) {
				t.Fatalf("worker %d hangs", w.pid)
			}
			// A worker can exit before the store reaches the step after its last reply. Reap it only once
			// the store has seen it go, so that the kill at that step still finds its pid.
			r.awaitDisconnects()
			finished := r.awaitExit(w)
			r.audit()
			check.Equal(t, finished || stepsLeft.Load() <= 0, true)
		}
		t.Logf("killed at each of %d steps", steps-1)
		check.Equal(t, steps > 50, true)
	})
}

func TestStoppedAtEachStep(t *testing.T) {
	forEachClient(t, func(t *testing.T, start starter) {
		stops := make(chan struct{}, 1000)
		r := newTrial(t, func(pid int32) {
			if int(pid) != os.Getpid() {
				check.Must(0, unix.Kill(int(pid), unix.SIGSTOP))
				stops <- struct{}{}
			}
		})
		w := r.start(start, "ring", 1)
		for !w.ended(1) {
			select {
			case <-stops:
				r.probe()
				w.signal(unix.SIGCONT)
			default:
			}
		}
		r.awaitDisconnects()
		check.Equal(t, r.awaitExit(w), true)
		r.audit()
	})
}

func TestKilledAndStoppedAtRandom(t *testing.T) {
	const killsPerAudit = 50
	starters := []starter{newStarter(t, "hoarder")}
	for _, kind := range kinds {
		starters = append(starters, newStarter(t, kind))
	}
	r, random := newTrial(t, nil), rand.New(rand.NewPCG(*seed, 0))
	startWorker := func(slot int) *worker {
		return r.start(starters[slot%len(starters)], transports[random.IntN(len(transports))], math.MaxInt32/4)
	}
	for killed := 0; killed < *kills; killed += killsPerAudit {
		workers := make([]*worker, 2*len(starters))
		for slot := range workers {
			workers[slot] = startWorker(slot)
		}
		check.Eventually(t, "objects spill", func() bool { return check.Must(r.store.Report(t.Context())).Spilled > 0 })
		for range killsPerAudit {
			slot := random.IntN(len(workers))
			check.Eventually(t, "the victim is at work", func() bool {
				return check.Must(os.Stat(workers[slot].journal)).Size() > 0
			})
			time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
			if random.IntN(3) == 0 {
				workers[slot].signal(unix.SIGSTOP)
				r.probe()
				if random.IntN(2) == 0 {
					workers[slot].signal(unix.SIGCONT)
					time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
				}
			}
			r.kill(workers[slot])
			workers[slot] = startWorker(slot)
		}
		r.kill(workers...)
		r.audit()
		if done := killed + killsPerAudit; done%1000 == 0 {
			t.Logf("%d of %d kills", done, *kills)
		}
	}
	t.Logf("%d kills, and %d objects and elements written", *kills, check.Must(r.store.Report(t.Context())).Writes)
}

func TestReadersOfOneLaneKilledAndStoppedAtRandom(t *testing.T) {
	const killsPerAudit = 20
	starters := []starter{newStarter(t, "go-area"), newStarter(t, "python-area")}
	r, random := newTrial(t, nil), rand.New(rand.NewPCG(*seed, 0))
	startWorker := func(slot int) *worker { return r.start(starters[slot%len(starters)], "ring", math.MaxInt32/4) }
	for killed := 0; killed < *kills/4; killed += killsPerAudit {
		workers := []*worker{startWorker(0), startWorker(1), startWorker(2), startWorker(3)}
		for range killsPerAudit {
			slot := random.IntN(len(workers))
			victim := workers[slot]
			victim.awaitProgress(t)
			check.Eventually(t, "the area has a lane", func() bool {
				return check.Must(r.store.Report(t.Context())).Queues[0].Lane
			})
			time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
			if random.IntN(2) == 0 {
				victim.signal(unix.SIGSTOP)
				workers[(slot+1)%len(workers)].awaitProgress(t)
				if random.IntN(2) == 0 {
					victim.signal(unix.SIGCONT)
					victim.awaitProgress(t)
				}
			}
			r.kill(victim)
			workers[slot] = startWorker(slot)
		}
		r.kill(workers...)
		r.audit()
	}
	t.Logf("%d elements written", check.Must(r.store.Report(t.Context())).Writes)
}
