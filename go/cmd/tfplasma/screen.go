package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
)

// A screen shows the report now, with rates measured since the report before. If before is zero, it shows
// what has happened since the store started.
type screen struct {
	socket      string
	now, before stats.Store
}

const nameWidth = 24

func (s screen) seconds() float64 { return max(s.now.UptimeSeconds-s.before.UptimeSeconds, 1e-9) }

func (s screen) rate(now, before int64) string {
	rate := float64(max(now-before, 0)) / s.seconds()
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}

func (s screen) String() string {
	var out strings.Builder
	s.summary(&out)
	s.queues(&out)
	s.processes(&out)
	return out.String()
}

func (s screen) summary(out *strings.Builder) {
	now, before, size := s.now, s.before, bytesize.Format
	traffic := func(count, countBefore, bytes, bytesBefore int64) string {
		if before.UptimeSeconds == 0 {
			return fmt.Sprintf("%d, of %s in all", count, size(bytes))
		}
		bytesPerSecond := int64(float64(bytes-bytesBefore) / s.seconds())
		return fmt.Sprintf("%s/s, %s/s", s.rate(count, countBefore), size(bytesPerSecond))
	}
	t := newTable(out)
	t.row("Store", fmt.Sprintf("%s, pid %d, up %s",
		printable.Text(s.socket), now.PID, age(time.Duration(now.UptimeSeconds*1e9))))
	t.row("Memory", fmt.Sprintf("%s of %s used (%.0f%%), %s resident", size(now.Used), size(now.Capacity),
		100*float64(now.Used)/float64(now.Capacity), size(now.Resident)))
	t.row("", fmt.Sprintf("%s staged, %s held or pinned, %s evictable",
		size(now.Staged), size(now.Used-now.Staged-now.Evictable), size(now.Evictable)))
	if now.Spilled > 0 {
		t.row("", size(now.Spilled)+" more is spilled to disk")
	}
	t.row("Objects", fmt.Sprintf("%d now; so far %d evicted, %d refused for lack of room",
		now.Objects, now.Evictions, now.Refusals))
	t.row("Writes", traffic(now.Writes, before.Writes, now.WrittenBytes, before.WrittenBytes))
	t.row("Reads", traffic(now.Reads, before.Reads, now.ReadBytes, before.ReadBytes))
	_ = t.Flush()
}

func (s screen) queues(out *strings.Builder) {
	if len(s.now.Queues) == 0 {
		return
	}
	earlier := map[string]stats.Queue{}
	for _, q := range s.before.Queues {
		earlier[q.Name] = q
	}
	out.WriteString("\n")
	t := newTable(out)
	t.row("QUEUE", "READY", "IN/s", "OUT/s", "BOTTLENECK")
	for _, q := range s.now.Queues {
		before := earlier[q.Name]
		t.row(shorten(q.Name, nameWidth), depth(q), s.rate(q.Writers.Elements, before.Writers.Elements),
			s.rate(q.Readers.Elements, before.Readers.Elements), s.bottleneck(q, before))
	}
	_ = t.Flush()
}

// waits says, for each process, what it waits for and from whom.
func (s screen) waits() map[int32][]string {
	waits := map[int32][]string{}
	for _, q := range s.now.Queues {
		for _, sides := range [][2]stats.Side{{q.Readers, q.Writers}, {q.Writers, q.Readers}} {
			for _, w := range sides[0].Waiting {
				text := fmt.Sprintf("%s: %s", shorten(q.Name, nameWidth), w.For)
				if others := sides[1].PIDs; len(others) > 0 {
					text += fmt.Sprintf(" (%s)", joinPIDs(others))
				}
				waits[w.PID] = append(waits[w.PID], text)
			}
		}
	}
	for _, p := range s.now.Processes {
		if p.AwaitedWriter != 0 {
			text := fmt.Sprintf("object %.12s to be sealed (%d)", p.Awaited, p.AwaitedWriter)
			waits[p.PID] = append(waits[p.PID], text)
		} else if p.Awaited != "" {
			waits[p.PID] = append(waits[p.PID], fmt.Sprintf("object %.12s to be created", p.Awaited))
		}
	}
	return waits
}

func (s screen) processes(out *strings.Builder) {
	if len(s.now.Processes) == 0 {
		out.WriteString("\nNo client is connected.\n")
		return
	}
	out.WriteString("\n")
	waits, t := s.waits(), newTable(out)
	t.row("PID", "COMMAND", "HOLDS", "WAITS FOR (FROM)")
	for _, p := range s.now.Processes {
		holds := "-"
		if p.Holds > 0 {
			holds = fmt.Sprintf("%d, %s", p.Holds, bytesize.Format(p.HeldBytes))
		}
		t.row(p.PID, commandOf(p.PID), holds, joinSome(waits[p.PID], func(text string) string { return text }))
	}
	_ = t.Flush()
}
