package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/text/bytesize"
	"github.com/tfplasma/tfplasma/go/internal/transport/wire"
	"github.com/tfplasma/tfplasma/go/plasma"
)

// An entry is an object as `ls --json` prints it.
type entry struct {
	ID            string        `json:"id"`
	DataSize      int64         `json:"data_bytes"`
	MetadataSize  int64         `json:"metadata_bytes"`
	Tensors       []tensorEntry `json:"tensors"`
	Sealed        bool          `json:"sealed"`
	Pinned        bool          `json:"pinned"`
	PendingDelete bool          `json:"pending_delete"`
	Holders       []int         `json:"holders"`
	Created       time.Time     `json:"created"`
}

type tensorEntry struct {
	DType string  `json:"dtype"`
	Shape []int64 `json:"shape"`
}

func (t tensorEntry) String() string {
	return t.DType + strings.ReplaceAll(fmt.Sprint(t.Shape), " ", ",")
}

func (e entry) state() string {
	state := "unsealed"
	if e.Sealed {
		state = "sealed"
	}
	if e.Pinned {
		state += ", pinned"
	}
	if e.PendingDelete {
		state += ", delete pending"
	}
	return state
}

func newListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "ls [ID|NAME...]", Short: "List objects, staging areas and barriers", ValidArgsFunction: completeIDOrName,
		Long: "List all objects and queues, or those whose id or name starts with any argument. " +
			"It changes nothing, not even the order of eviction. " +
			"Its JSON has the objects, or with --queues the queues.",
	}
	asJSON := addJSONFlag(command)
	onlyQueues := command.Flags().BoolP("queues", "q", false, "list only staging areas and barriers")
	return withRemote(command, func(ctx context.Context, r *remote, prefixes []string) error {
		queues, err := r.queues(ctx, prefixes...)
		var entries []entry
		if err == nil && !*onlyQueues {
			entries, err = r.entries(ctx, prefixes)
		}
		switch {
		case err != nil:
			return err
		case *asJSON && *onlyQueues:
			return printJSON(queues)
		case *asJSON:
			return printJSON(entries)
		case len(entries)+len(queues) == 0 && *onlyQueues:
			fmt.Fprintln(os.Stderr, "No staging areas or barriers.")
		case len(entries)+len(queues) == 0:
			fmt.Fprintln(os.Stderr, "No objects, staging areas or barriers.")
		}
		out := bufio.NewWriter(os.Stdout)
		printObjects(out, entries)
		if len(entries) > 0 && len(queues) > 0 {
			fmt.Fprintln(out)
		}
		printQueues(out, queues)
		return out.Flush()
	})
}

func printObjects(out *bufio.Writer, entries []entry) {
	if len(entries) == 0 {
		return
	}
	t := newTable(out)
	t.row("ID", "SIZE", "TENSORS", "AGE", "STATE", "HELD BY")
	for _, e := range entries {
		t.row(e.ID, bytesize.Format(e.DataSize+e.MetadataSize), joinSome(e.Tensors, tensorEntry.String),
			age(time.Since(e.Created)), e.state(), joinPIDs(e.Holders))
	}
	_ = t.Flush() // The writer keeps any error until its own Flush.
}

func (r *remote) entries(ctx context.Context, prefixes []string) ([]entry, error) {
	listing, err := r.list(ctx, prefixes...)
	if err != nil {
		return nil, err
	}
	return r.survey(ctx, listing)
}

// survey turns a listing into entries, asking the store which tensors each object holds.
func (r *remote) survey(ctx context.Context, listing []plasma.ObjectInfo) ([]entry, error) {
	entries := make([]entry, 0, len(listing))
	for batch := range slices.Chunk(listing, wire.MaxSurveyIDs) {
		body, err := r.call(ctx, wire.SurveyRequest{IDs: wire.AsIDs(idsOf(batch))}.Frame(nil))
		if err != nil {
			return nil, err
		}
		reply := wire.NewReader(body)
		for _, info := range batch {
			tensors := []tensorEntry{}
			for _, t := range wire.ReadContents(&reply).Tensors {
				tensors = append(tensors, tensorEntry{t.DType.String(), t.Dimensions})
			}
			holders := append([]int{}, info.Holders...)
			slices.Sort(holders)
			entries = append(entries, entry{info.ID.String(), info.DataSize, info.MetadataSize, tensors,
				info.Sealed, info.Pinned, info.PendingDelete, slices.Compact(holders), info.Created})
		}
	}
	return entries, nil
}

func idsOf(listing []plasma.ObjectInfo) (ids []plasma.ObjectID) {
	for _, info := range listing {
		ids = append(ids, info.ID)
	}
	return ids
}
