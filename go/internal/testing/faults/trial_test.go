//go:build faults

package faults

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfplasma/tfplasma/go/internal/store/server"
	"github.com/tfplasma/tfplasma/go/internal/testing/check"
	"github.com/tfplasma/tfplasma/go/internal/testing/storetest"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// A trial is a store, and the workers that have used it since the last audit.
type trial struct {
	t       *testing.T
	socket  string
	store   *server.Server
	client  *plasma.Client
	workers []*worker
	started int
	// What this process had open before any worker.
	descriptors, rings int
}

func newTrial(t *testing.T, tap server.Tap) *trial {
	r := &trial{t: t, socket: storetest.SocketPath(t)}
	config := server.Config{Socket: r.socket, Capacity: 48 << 20, Logger: slog.Default()}
	r.store = check.Must(server.Start(config, tap))
	r.client = check.Must(plasma.Connect(t.Context(), r.socket))
	t.Cleanup(func() {
		for _, w := range r.workers {
			if w.reap != nil {
				w.signal(unix.SIGKILL)
			}
		}
		check.OK(t, r.client.Close())
		r.store.Stop()
		check.OK(t, r.store.Wait())
	})
	// Once the store has answered, it has closed the descriptor of our own ring, which must not be counted.
	check.Must(r.store.Report(t.Context()))
	r.descriptors, r.rings = openSocketsAndRings()
	return r
}

func openSocketsAndRings() (descriptors, rings int) {
	for _, path := range check.Must(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "socket:") || strings.Contains(target, "memfd:") {
			descriptors++
		}
	}
	return descriptors, strings.Count(string(check.Must(os.ReadFile("/proc/self/maps"))), "tfplasma-ring")
}

func (r *trial) start(start starter, transport string, cycles int) *worker {
	r.started++
	w := &worker{journal: fmt.Sprintf("%s.%d", r.socket, r.started)}
	check.OK(r.t, os.WriteFile(w.journal, nil, 0o600))
	w.pid, w.reap = start(transport, r.socket, w.journal, strconv.Itoa(cycles), strconv.Itoa(r.started))
	r.workers = append(r.workers, w)
	return w
}

// awaitExit waits for a worker to exit, and reports whether it had finished its work.
func (r *trial) awaitExit(w *worker) bool {
	if !w.ended(60_000) {
		r.t.Fatalf("worker %d hangs", w.pid)
	}
	w.reap()
	w.reap = nil
	return strings.HasSuffix(string(check.Must(os.ReadFile(w.journal))), "done 0\n")
}

func (r *trial) kill(workers ...*worker) {
	for _, w := range workers {
		w.signal(unix.SIGKILL)
		r.awaitExit(w)
	}
}

// probe requires that the store serves another client.
func (r *trial) probe() {
	ctx := check.Within(r.t, 20*time.Second)
	check.OK(r.t, r.client.PutTensor(ctx, idOf(1), filled(1, sizes[1])))
	check.Must(r.client.List(ctx)) // A listing is answered only after the store has read all releases.
	check.OK(r.t, r.client.Delete(ctx, idOf(1)))
}

// awaitDisconnects waits until the trial's own client is the store's only connection.
func (r *trial) awaitDisconnects() {
	check.Eventually(r.t, "the store has seen the workers go", func() bool {
		return check.Must(r.store.Report(r.t.Context())).Connections == 1
	})
}

// audit empties the store, and checks what it had against the workers' journals. They must all have exited.
func (r *trial) audit() {
	t, ctx := r.t, r.t.Context()
	r.awaitDisconnects()
	r.checkJournals(r.drain())
	for _, info := range check.Must(r.client.List(ctx)) {
		check.Equal(t, []any{info.Sealed, info.PendingDelete, len(info.Holders)}, []any{true, false, 0})
		object := check.Must(r.client.Get(ctx, info.ID))
		check.Equal(t, idOf(tagIn(check.Must(object.Tensors()))), info.ID)
		object.Release()
		check.OK(t, r.client.Delete(ctx, info.ID))
	}
	check.Eventually(t, "no byte is left", func() bool { return check.Must(r.store.Report(ctx)).Used == 0 })
	report := check.Must(r.store.Report(ctx))
	check.Equal(t, []int{report.Objects, len(report.Queues), report.Processes[0].Holds}, []int{0, 0, 0})
	check.Equal(t, report.Spilled, 0)
	descriptors, rings := openSocketsAndRings()
	check.Equal(t, []int{descriptors, rings}, []int{r.descriptors, r.rings})
	r.workers = nil
}

func (r *trial) drain() (tags []int64) {
	ctx := r.t.Context()
	area := check.Must(r.client.StagingArea(ctx, "area", areaConfig))
	barrier := check.Must(r.client.Barrier(ctx, "barrier", barrierConfig))
	for range check.Must(area.Size(ctx)) {
		tags = append(tags, takeTag(area.Get(ctx)))
	}
	ready, _, err := barrier.Sizes(ctx)
	for range check.Must(ready, err) {
		tags = append(tags, takeTag(barrier.TakeMany(ctx, 1, false)))
	}
	check.OK(r.t, area.Delete(ctx))
	check.OK(r.t, barrier.Delete(ctx))
	return tags
}

// checkJournals requires that no element was taken twice, and that nothing whose put succeeded is missing,
// except one element for each reader that was killed in a take. taken has the tags that were left in the store.
func (r *trial) checkJournals(taken []int64) {
	acknowledged, killedWhileTaking := map[int64]bool{}, 0
	for _, w := range r.workers {
		var step string
		for line := range strings.Lines(string(check.Must(os.ReadFile(w.journal)))) {
			var tag int64
			if !strings.HasSuffix(line, "\n") { // A kill can cut a write that crosses a page.
				step = "taking"
				break
			}
			switch check.Must(fmt.Sscan(line, &step, &tag)); step {
			case "offering", "offered":
				acknowledged[tag] = step == "offered"
			case "stored":
				check.Equal(r.t, check.Must(r.client.Contains(r.t.Context(), idOf(tag))), true)
			case "took":
				taken = append(taken, tag)
			case "failed":
				r.t.Fatalf("worker %d failed", w.pid)
			}
		}
		if step == "taking" {
			killedWhileTaking++
		}
		check.OK(r.t, os.Remove(w.journal))
	}
	for _, tag := range taken {
		if _, offered := acknowledged[tag]; !offered {
			r.t.Fatalf("element %d was taken twice, or never put", tag)
		}
		delete(acknowledged, tag)
	}
	lost := 0
	for _, wasAcknowledged := range acknowledged {
		if wasAcknowledged {
			lost++
		}
	}
	if lost > killedWhileTaking {
		r.t.Fatalf("%d elements were lost, and only %d readers were killed while taking one", lost, killedWhileTaking)
	}
}
