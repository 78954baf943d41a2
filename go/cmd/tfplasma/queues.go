package main

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/store/stats"
	"github.com/tfplasma/tfplasma/go/internal/text/printable"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
)

// queues returns the queues whose names start with any of the prefixes, or all if there is none.
func (r *remote) queues(ctx context.Context, prefixes ...string) ([]stats.Queue, error) {
	report, err := r.report(ctx)
	return slices.DeleteFunc(report.Queues, func(q stats.Queue) bool {
		return len(prefixes) > 0 && !slices.ContainsFunc(prefixes, func(prefix string) bool {
			return strings.HasPrefix(q.Name, printable.Text(prefix)) || strings.HasPrefix(q.Name, prefix)
		})
	}), err
}

// findQueue returns the queue with this name, which may be typed as it is or as ls shows it.
func findQueue(queues []stats.Queue, name string) (stats.Queue, bool) {
	for _, shown := range []string{printable.Text(name), name} {
		if i := slices.IndexFunc(queues, func(q stats.Queue) bool { return q.Name == shown }); i >= 0 {
			return queues[i], true
		}
	}
	return stats.Queue{}, false
}

func (r *remote) deleteQueue(ctx context.Context, q stats.Queue) error {
	name, err := printable.Parse(q.Name)
	if err == nil {
		request := wire.ControlRequest{Spec: wire.Spec{Kind: kindOf(q), Name: name}, Action: wire.ActionDelete}
		_, err = r.call(ctx, request.Frame(nil))
	}
	return err
}

func kindOf(q stats.Queue) wire.Kind { return wire.Kind(q.Kind) }

func kindName(q stats.Queue) string {
	if kindOf(q) == wire.Area && strings.Contains(q.Name, wire.GroupSeparator) {
		return "reader group"
	}
	return strings.ToLower(kindOf(q).String())
}

func completeIDOrName(command *cobra.Command, arguments []string, typed string) ([]string, cobra.ShellCompDirective) {
	completions, directive := completeID(command, arguments, typed)
	if r, err := connect(command); err == nil {
		defer r.close()
		queues, _ := r.queues(command.Context(), typed)
		for _, q := range queues {
			completions = append(completions, q.Name)
		}
	}
	return completions, directive
}

func printQueues(out *bufio.Writer, queues []stats.Queue) {
	if len(queues) == 0 {
		return
	}
	t := newTable(out)
	t.row("QUEUE", "KIND", "READY", "STATE", "PRODUCERS")
	for _, q := range queues {
		t.row(q.Name, kindName(q), depth(q), queueState(q), producerCounts(q))
	}
	_ = t.Flush() // The writer keeps any error until its own Flush.
}

func depth(q stats.Queue) string {
	switch {
	case kindOf(q) == wire.Latest:
		return fmt.Sprint("version ", q.Version)
	case q.Expired > 0:
		return fmt.Sprintf("%d +%d incomplete, %d expired", q.Ready, q.Incomplete, q.Expired)
	case q.Barrier || kindOf(q) == wire.Map:
		return fmt.Sprintf("%d +%d incomplete", q.Ready, q.Incomplete)
	case kindOf(q) == wire.Service:
		return fmt.Sprintf("%d +%d being served", q.Ready, q.Incomplete)
	case q.Capacity > 0 && kindOf(q) == wire.Area:
		return fmt.Sprintf("%d of %d", q.Ready, q.Capacity)
	}
	return fmt.Sprint(q.Ready)
}

func queueState(q stats.Queue) string {
	switch {
	case q.Failure != "":
		return "failed"
	case q.Closed:
		return "closed"
	}
	return "open"
}

func missingProducers(q stats.Queue) int64 {
	return max(q.ExpectedProducers-q.FinishedProducers-int64(len(q.Producers)), 0)
}

func producerCounts(q stats.Queue) string {
	var counts []string
	add := func(count int64, state string) {
		if count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", state))
		}
	}
	add(int64(len(q.Producers)), "running")
	add(q.FinishedProducers, "finished")
	add(missingProducers(q), "to join")
	return joinSome(counts, func(count string) string { return count })
}
